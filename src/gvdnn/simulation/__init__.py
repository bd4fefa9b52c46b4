"""Events from a detector description."""
