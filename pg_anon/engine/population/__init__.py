"""k-map and δ-presence: holding a release's labels to a table of the population. docs/population.md defines them."""
