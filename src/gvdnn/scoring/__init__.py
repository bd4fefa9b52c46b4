"""Scoring files in bulk, and accounting for every event.

`loop.score` serves both experiments, and needs no torch. `scorer.Scorer` says what an experiment supplies.
"""
