"""Setting and measuring a working point on any amount of Monte Carlo, without training."""
