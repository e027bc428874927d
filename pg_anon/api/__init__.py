"""The verbs. Each puts the stages in order and owns its transaction."""
