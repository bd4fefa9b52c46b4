"""Simulated waveforms."""
