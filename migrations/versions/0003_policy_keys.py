"""More policy keys."""

from alembic.op import add_column, create_check_constraint, drop_constraint
from sqlalchemy import ARRAY, Boolean, Column, Double, Text, text
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

SCHEMA = "pganon"


def upgrade() -> None:
    policy()
    policy_column()


def policy() -> None:
    for column in (
        Column("lookups", ARRAY(Text), nullable=False, server_default="{}"),
        Column("time_zone", Text, nullable=False, server_default="UTC"),
        Column("max_share", Double),
        Column("labels", Text, nullable=False, server_default="tight"),
        Column("max_drift", Double, nullable=False, server_default="0.1"),
        Column("outdated", Text, nullable=False, server_default="hide"),
        Column("estimates", Boolean, nullable=False, server_default=text("false")),
        Column("accept", Text),
        Column("audiences", JSONB, nullable=False, server_default="{}"),
        Column("population", JSONB),
        Column("review", JSONB, nullable=False, server_default="{}"),
    ):
        add_column("policy", column, schema=SCHEMA)
    add_checks(
        "policy",
        labels_are_known="labels IN ('tight', 'fixed')",
        outdated_is_known="outdated IN ('hide', 'keep')",
        share_and_drift_are_shares="max_share BETWEEN 0 AND 1 AND max_drift BETWEEN 0 AND 1",
    )


def policy_column() -> None:
    for column in (
        Column("mean", Boolean),
        Column("harmless", ARRAY(Text)),
        Column("outdated", Text),
        Column("max_share", Double),
        Column("beta", Double),
        Column("disclosure", Double),
        Column("accept", Text),
    ):
        add_column("policy_column", column, schema=SCHEMA)
    for rule in ("role_is_known", "quasi_settings"):
        drop_constraint(f"policy_column_{rule}", "policy_column", schema=SCHEMA)
    add_checks(
        "policy_column",
        role_is_known="role IN ('quasi', 'sensitive', 'keep', 'person', 'survey_weight')",
        quasi_settings="role = 'quasi' OR num_nonnulls(level, max_level, mean) = 0",
        released_settings="""role IN ('quasi', 'sensitive', 'keep')
            OR num_nonnulls(hierarchy, step, top, bottom, min_level) = 0""",
        model_settings="role = 'sensitive' OR num_nonnulls(harmless, outdated, max_share, beta, disclosure) = 0",
        outdated_is_keep="outdated = 'keep'",
        models_are_in_range="max_share BETWEEN 0 AND 1 AND beta > 0 AND disclosure > 0",
    )


def add_checks(table: str, **conditions: str) -> None:
    for rule, condition in conditions.items():
        create_check_constraint(f"{table}_{rule}", table, condition, schema=SCHEMA)
