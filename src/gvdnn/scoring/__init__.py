"""Scoring files in bulk, and accounting for every event."""
