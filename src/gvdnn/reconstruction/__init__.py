"""Fits of a muon track to the hits of an event."""
