"""What every method shares: cutting blocks, running them, and repairing short classes."""
