"""PostgreSQL in and out. No algorithm lives here. Queries take $1, $2, ..., so % is an ordinary character."""
