"""Measuring how data differs from Monte Carlo, in terms of distortions that Monte Carlo can take."""
