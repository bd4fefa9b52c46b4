"""What files hold, and whether they can be trusted."""
