"""Cohorts in place of random cover, typed series state, and storage that a later release only patches.

A series from an earlier revision gets state version 0. Its next release deals its cohorts, and writes the new storage.
"""

from alembic.op import (
    add_column,
    alter_column,
    create_check_constraint,
    create_table,
    drop_column,
    drop_constraint,
    execute,
)
from sqlalchemy import ARRAY, BigInteger, Column, ForeignKey, Integer, LargeBinary, SmallInteger, Text
from sqlalchemy.dialects.postgresql import OID

revision = "0004"
down_revision = "0003"

SCHEMA = "pganon"


def upgrade() -> None:
    add_column("policy_column", Column("renamed_from", Text), schema=SCHEMA)
    releases()
    series()
    ledger()


def releases() -> None:
    for column in (
        Column("store", BigInteger, comment="Its rows are in the view release_<store>; NULL before revision 0004"),
        Column("made_from", BigInteger, comment="For an audience, the release whose classes it merges"),
        Column("first_cohort", Integer, comment="It dealt the cohorts from this number on"),
    ):
        add_column("release", column, schema=SCHEMA)
    parent = ForeignKey(f"{SCHEMA}.publication.name", name="publication_part_of_fkey")
    add_column(
        "publication", Column("part_of", Text, parent, comment="The release that it is made from"), schema=SCHEMA
    )
    drop_constraint("event_action_is_known", "event", schema=SCHEMA)
    create_check_constraint(
        "event_action_is_known", "event", "action IN ('withdraw', 'export', 'erase')", schema=SCHEMA
    )


def series() -> None:
    # A regclass may name a relation that a restore creates only later. Plain OIDs load anywhere, and the first of
    # them, that of this very table, tells whether they still mean anything.
    add_column("series", Column("source_oids", ARRAY(OID)), schema=SCHEMA)
    alter_column("series", "settings", new_column_name="state", schema=SCHEMA)
    execute(
        """UPDATE pganon.series s SET
    previous = NULL,
    source_oids = 'pganon.series'::regclass::oid || renamed_sources::oid[],
    signature = signature || '{"labels": "tight", "time_zone": "UTC"}',
    state = jsonb_build_object(
        'version', 0,
        'has_key', signature ->> 'key' <> 'none',
        'quasi', (
            SELECT jsonb_object_agg(quasi, jsonb_strip_nulls(
                jsonb_build_object('step', state -> 'steps' -> quasi, 'level', state -> 'levels' -> quasi)
            ))
            FROM pganon.release r, jsonb_array_elements_text(requirement -> 'labelled') quasi WHERE r.id = s.latest
        ),
        'sensitive', (
            SELECT coalesce(jsonb_object_agg(rule ->> 'column', jsonb_build_object('edges', rule -> 'edges')), '{}')
            FROM pganon.release r, jsonb_array_elements(requirement -> 'sensitive') rule WHERE r.id = s.latest
        )
    )"""
    )
    alter_column("series", "source_oids", nullable=False, schema=SCHEMA)
    drop_column("series", "renamed_sources", schema=SCHEMA)


def ledger() -> None:
    # The release before the latest was checked against it at the commit, by rules that no longer apply.
    for table in ("ledger_rows", "ledger_class", "ledger_label", "ledger_people"):
        execute(
            f"""DELETE FROM pganon.{table} WHERE release NOT IN (SELECT latest FROM pganon.series)
    AND release NOT IN (SELECT release FROM pganon.publication)"""
        )
    for old, new in (("cohorts", "groups"), ("origins", "cohorts"), ("states", "flags"), ("marks", "former_marks")):
        alter_column("ledger_rows", old, new_column_name=new, schema=SCHEMA)
    execute("UPDATE pganon.ledger_rows SET flags = array_fill(0::int2, ARRAY[cardinality(keys)])")
    for name in ("keys", "former_marks"):
        alter_column("ledger_rows", name, nullable=True, schema=SCHEMA)
    for name in ("people", "marks", "traces"):
        add_column("ledger_rows", Column(name, LargeBinary), schema=SCHEMA)
        execute(f"ALTER TABLE pganon.ledger_rows ALTER {name} SET STORAGE EXTERNAL")  # Hashes do not compress.
    comment = "Of the averaged columns, by name; NULL where the policy has none"
    add_column("ledger_class", Column("means", ARRAY(Text), comment=comment), schema=SCHEMA)

    def entry() -> list[Column[int]]:
        return [
            Column("store", BigInteger, primary_key=True, autoincrement=False),
            Column("entry", Integer, primary_key=True, autoincrement=False),
        ]

    create_table(
        "ledger_withheld",
        *entry(),
        Column("marks", ARRAY(BigInteger), nullable=False),
        schema=SCHEMA,
        comment="Private: for each value column, a hash of what the entry last showed, or NULL where it shows it now",
    )
    create_table(
        "ledger_replaced",
        *entry(),
        Column("cohort", Integer, nullable=False),
        Column("columns", ARRAY(SmallInteger), nullable=False),
        schema=SCHEMA,
        comment="Private: the value columns in which the latest release shows something else than the entry last did",
    )
