"""What to release and how well to protect it."""
