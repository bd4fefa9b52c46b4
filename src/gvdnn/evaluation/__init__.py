"""The evaluation report: events stream into tallies, tallies become metrics, and metrics become the page."""
