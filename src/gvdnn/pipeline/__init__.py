"""A model folder, and the cascade that scores events with it."""
