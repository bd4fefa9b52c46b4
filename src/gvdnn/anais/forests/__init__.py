"""Boosted trees: how they are trained, read and evaluated."""
