"""Estimates with their intervals, histograms, thresholds and working points. Nothing here loads matplotlib or torch."""
