"""Input past these limits is refused before the long work."""

QUASI_COLUMNS = 200
SENSITIVE_COLUMNS = 50
RELEASED_COLUMNS = 1_200  # PostgreSQL stops at 1,600, and the sort needs room of its own
HIERARCHY_LEAVES = 2_000_000
HIERARCHY_DEPTH = 32
ROWS = 100_000_000  # the class of every row travels as one PostgreSQL array
NAME_BYTES = 63
