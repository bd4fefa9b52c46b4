"""Files to events, and results to files."""
