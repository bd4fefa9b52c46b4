"""From three samples to a filter, its efficiencies and its report."""
