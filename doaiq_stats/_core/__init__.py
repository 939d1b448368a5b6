"""What every package shares: errors, checks, seeds, the result base and the plot style."""
