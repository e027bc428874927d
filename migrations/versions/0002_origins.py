"""Cover for rows that leave or change: each row's origin, state and mark in the ledger, and the policy's spare."""

from alembic.op import add_column, alter_column, create_check_constraint, execute
from sqlalchemy import ARRAY, Column, Integer, SmallInteger

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    add_column("policy", Column("spare", Integer, nullable=False, server_default="0"), schema="pganon")
    create_check_constraint("policy_spare_is_not_negative", "policy", "spare >= 0", schema="pganon")

    arrays = {"origins": Integer, "states": SmallInteger, "marks": Integer}
    for name, type_ in arrays.items():
        add_column("ledger_rows", Column(name, ARRAY(type_)), schema="pganon")
        execute(f"ALTER TABLE pganon.ledger_rows ALTER {name} SET STORAGE EXTERNAL")
    # Cover starts from each series' latest release. Its cohorts are the finest groups that the ledger knows.
    execute(
        """UPDATE pganon.ledger_rows
SET states = array_fill(0::int2, ARRAY[cardinality(keys)]), marks = array_fill(0, ARRAY[cardinality(keys)]),
origins = CASE
    WHEN release IN (SELECT latest FROM pganon.series) THEN cohorts ELSE array_fill(-1, ARRAY[cardinality(keys)])
END"""
    )
    for name in arrays:
        alter_column("ledger_rows", name, nullable=False, schema="pganon")
    execute(
        """UPDATE pganon.series SET settings = settings || jsonb_build_object('l_since', (
    SELECT coalesce(jsonb_object_agg("column", ARRAY[[0, l]]), '{}')
    FROM pganon.release, jsonb_to_recordset(requirement -> 'sensitive') AS rule ("column" text, l integer)
    WHERE id = latest
))"""
    )
