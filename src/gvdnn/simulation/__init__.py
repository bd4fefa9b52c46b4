"""Events from a detector description."""

# Caches of simulated events are keyed by this. Raise it with every change to the code that changes the events of a
# seed; tests/simulation/test_version.py fails until you do.
VERSION = 2
