"""Who approved a policy, and when. What was approved before this revision has no such record."""

from alembic.op import add_column
from sqlalchemy import Column, DateTime, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("policy", "release"):
        add_column(table, Column("approved_by", Text), schema="pganon")
        add_column(table, Column("approved_at", DateTime(timezone=True)), schema="pganon")
