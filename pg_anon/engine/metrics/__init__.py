"""How much risk is left, and how good the answers are."""
