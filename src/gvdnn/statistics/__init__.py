"""Estimates with their intervals, thresholds and working points."""
