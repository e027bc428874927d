"""How values generalize."""
