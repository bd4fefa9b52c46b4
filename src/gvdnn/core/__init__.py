"""What every command shares: errors, settings, output folders, progress and tracking."""
