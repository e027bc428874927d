"""Writing, checking and reading a release and its ledger."""
