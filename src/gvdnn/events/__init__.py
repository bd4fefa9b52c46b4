"""The one event type, and what is done to events wherever they came from."""
