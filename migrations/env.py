"""Migrations are always rendered as SQL: `init` runs the very script that `init --sql` prints."""

from alembic import context

context.configure(
    dialect_name="postgresql",
    dialect_opts={"paramstyle": "named"},
    literal_binds=True,
    version_table_schema="pganon",
)
context.run_migrations()
