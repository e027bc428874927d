"""Hierarchies, policies, the release log, the ledger and the request queue."""

from typing import Any

from alembic.op import create_index, create_table, execute
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Integer,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB, REGCLASS

revision = "0001"
down_revision = None

SCHEMA = "pganon"
MOMENT = DateTime(timezone=True)
LABELS = ARRAY(Text(collation="C"))


def table(name: str, comment: str, *items: Any, **checks: str) -> None:
    constraints = (CheckConstraint(condition, name=f"{name}_{rule}") for rule, condition in checks.items())
    create_table(name, *items, *constraints, schema=SCHEMA, comment=comment)


def required(name: str, type_: Any, *items: Any, default: str | None = None) -> Column[Any]:
    return Column(name, type_, *items, nullable=False, server_default=text(default) if default else None)


def key(name: str, type_: Any, *items: Any) -> Column[Any]:
    return Column(name, type_, *items, primary_key=True, autoincrement=any(isinstance(i, Identity) for i in items))


def part_of(target: str) -> ForeignKey:
    return ForeignKey(f"{SCHEMA}.{target}", ondelete="CASCADE", onupdate="CASCADE")


def versioned() -> list[Column[Any]]:
    return [required("version", Integer, default="1"), required("changed_at", MOMENT, default="now()")]


def upgrade() -> None:
    hierarchies()
    policies()
    releases()
    ledger()
    requests()


def hierarchies() -> None:
    table(
        "hierarchy",
        "A listed tree, whose nodes are in hierarchy_node, or a rule",
        key("name", Text),
        required("kind", Text, default="'tree'"),
        required("rule", JSONB, default="'{}'"),
        *versioned(),
        name_is_not_empty="name <> ''",
        kind_is_known="kind IN ('tree', 'bands', 'dates', 'prefixes')",
        rule_fits_kind="""jsonb_typeof(rule) = 'object' AND CASE kind
            WHEN 'tree' THEN rule - 'other' = '{}'
            WHEN 'bands' THEN rule ?| '{widths,edges}' AND rule - '{widths,edges}'::text[] = '{}'
            WHEN 'dates' THEN rule ? 'units' AND rule - 'units' = '{}'
            ELSE rule ? 'lengths' AND rule - '{lengths,digits}'::text[] = '{}' END""",
    )
    table(
        "hierarchy_node",
        "A node with no parent lies directly under *. Source values match the nodes that have is_value",
        key("hierarchy", Text, part_of("hierarchy.name")),
        key("id", Integer, Identity(start=100_000_000)),  # above the numbers that an import gives out
        Column("parent", Integer),
        required("label", Text),
        required("is_value", Boolean, default="true"),
        ForeignKeyConstraint(
            ["hierarchy", "parent"],
            [f"{SCHEMA}.hierarchy_node.hierarchy", f"{SCHEMA}.hierarchy_node.id"],
            onupdate="CASCADE",
        ),
    )
    create_index("hierarchy_node_children", "hierarchy_node", ["parent", "hierarchy"], schema=SCHEMA)
    create_index(
        "hierarchy_value_has_one_parent",
        "hierarchy_node",
        ["label", "hierarchy"],
        schema=SCHEMA,
        unique=True,
        postgresql_where=text("is_value"),
    )


def policies() -> None:
    def diversity() -> list[Column[Any]]:
        return [Column("l", Integer), Column("t", Double), Column("diversity", Text), Column("c", Double)]

    diversity_checks = {
        "l_is_at_least_1": "l >= 1",
        "t_is_a_share": "t BETWEEN 0 AND 1",
        "diversity_is_known": "diversity IN ('distinct', 'entropy', 'recursive', 'frequency')",
        "c_is_positive": "c > 0 AND c <= 1e12",
    }
    table(
        "policy",
        "What to release from one table or query. Only an approved policy reaches readers",
        key("name", Text),
        Column("source_table", Text),
        Column("query", Text),
        required("key", ARRAY(Text), default="'{}'"),
        required("k", Integer),
        *diversity(),
        required("method", Text, default="'kam-rct'"),
        required("effort", Text, default="'normal'"),
        Column("delta", Double),
        required("seed", Integer, default="0"),
        required("max_suppression", Double, default="0.01"),
        required("max_gone", Double, default="0.35"),
        required("release_schema", Text, default="'anonymized'"),
        required("form", Text, default="'view'"),
        required("readers", ARRAY(Text), default="'{}'"),
        required("approved", Boolean, default="false"),
        *versioned(),
        names_fit="octet_length(name) BETWEEN 1 AND 63 AND octet_length(release_schema) BETWEEN 1 AND 63",
        schema_is_not_the_catalog="release_schema <> 'pganon'",
        has_one_source="num_nonnulls(source_table, query) = 1",
        k_is_at_least_2="k >= 2",
        method_is_known="method IN ('kam-rct', 'full-domain', 'weighted-buckets', 'personalized-buckets')",
        effort_is_known="effort IN ('paper', 'normal', 'max')",
        form_is_known="form IN ('view', 'table')",
        delta_and_seed_are_not_negative="delta >= 0 AND seed >= 0",
        limits_are_shares="max_suppression BETWEEN 0 AND 1 AND max_gone BETWEEN 0 AND 1",
        **diversity_checks,
    )
    table(
        "policy_column",
        "A column that is not listed here is never released",
        key("policy", Text, part_of("policy.name")),
        key("name", Text),
        required("position", BigInteger, Identity(start=10_000)),  # after the columns that a policy file lists
        required("role", Text),
        Column("hierarchy", Text, ForeignKey(f"{SCHEMA}.hierarchy.name", onupdate="CASCADE")),
        *(Column(name, Text) for name in ("step", "top", "bottom")),
        *(Column(name, Integer) for name in ("level", "min_level", "max_level")),
        Column("weight", Double),
        Column("missing", ARRAY(Text)),
        *diversity(),
        Column("distance", Text),
        Column("bands", JSONB),
        Column("value_weights", JSONB),
        Column("note", Text),
        role_is_known="role IN ('quasi', 'sensitive', 'keep', 'person')",
        quasi_settings="role = 'quasi' OR num_nonnulls(hierarchy, step, top, bottom, level, min_level, max_level) = 0",
        sensitive_settings="role = 'sensitive' OR num_nonnulls(l, t, diversity, c, distance, bands, value_weights) = 0",
        weight_is_positive="weight IS NULL OR (weight > 0 AND weight <= 1e12 AND role IN ('quasi', 'sensitive'))",
        step_is_known=r"step ~ '^(exact|hour|day|month|quarter|year|decade|(?=[0.]*[1-9])[0-9.]+(e[-+]?\d+)?)$'",
        step_or_hierarchy="step IS NULL OR hierarchy IS NULL",
        levels_are_in_order="least(level, min_level, max_level) >= 0 AND min_level <= max_level",
        level_or_bounds="level IS NULL OR num_nonnulls(min_level, max_level) = 0",
        distance_is_known="distance IN ('equal', 'ordered')",
        bands_are_known="""jsonb_typeof(bands) IN ('number', 'array') OR bands = '"exact"'""",
        **diversity_checks,
    )
    create_index(
        "policy_has_one_person",
        "policy_column",
        ["policy"],
        schema=SCHEMA,
        unique=True,
        postgresql_where=text("role = 'person'"),
    )


def releases() -> None:
    def release(name: str, nullable: bool = False) -> Column[Any]:
        return Column(name, BigInteger, ForeignKey(f"{SCHEMA}.release.id"), nullable=nullable)

    table(
        "release",
        "The release log",
        key("id", BigInteger, Identity()),
        required("name", Text),
        required("published_at", MOMENT, default="clock_timestamp()"),
        required("published_by", Text, default="session_user"),
        Column("number", Integer, comment="Its place in its series; NULL for a preview"),
        required("fresh", Boolean),
        required("policy_name", Text),
        required("policy_version", Integer),
        required("policy", Text),
        required("hierarchy_versions", JSONB),
        required("requirement", JSONB),
        required("figures", JSONB, default="'{}'"),
    )
    table(
        "event",
        "Withdrawals and exports",
        key("id", BigInteger, Identity()),
        release("release"),
        required("action", Text),
        required("happened_at", MOMENT, default="clock_timestamp()"),
        required("done_by", Text, default="session_user"),
        Column("detail", Text),
        action_is_known="action IN ('withdraw', 'export')",
    )
    table(
        "publication",
        "What readers have now. Objects are kept by name, which survives dump and restore",
        key("name", Text),
        release("release"),
        required("relation", Text),
        required("storage", Text),
        required("sources", ARRAY(Text)),
        required("withdrawn", Boolean, default="false"),
    )
    table(
        "series",
        "Releases that continue one another",
        key("name", Text),
        release("first"),
        release("previous", nullable=True),
        release("latest"),
        required("signature", JSONB),
        required("settings", JSONB),
        required("fingerprint", Text),
        required("sources", ARRAY(Text)),
        required("renamed_sources", ARRAY(REGCLASS)),
    )


def ledger() -> None:
    def release() -> Column[Any]:
        return key("release", BigInteger)  # no foreign key: checking it for every class would double the write

    table(
        "ledger_rows",
        "Private: each source row's class, as parallel arrays in chunks",
        release(),
        key("chunk", Integer),
        required("keys", ARRAY(BigInteger)),
        required("classes", ARRAY(Integer)),
        required("cohorts", ARRAY(Integer)),
        required("shown", ARRAY(Boolean)),
    )
    table(
        "ledger_class",
        "Private: each class's size, and its label and bounds in each quasi-identifier",
        release(),
        key("class", Integer),
        required("size", Integer),
        *(required(name, LABELS) for name in ("labels", "lows", "highs")),
    )
    table(
        "ledger_label",
        "Private: the values that each label from a tree stands for",
        release(),
        key("id", Integer),
        required("position", Integer),
        required("label", Text(collation="C")),
        required("leaves", LABELS),
    )
    table(
        "ledger_people",
        "Private: who is in each class, where k counts people",
        release(),
        key("class", Integer),
        required("people", ARRAY(BigInteger)),
    )
    for column in ("keys", "classes", "cohorts", "shown"):
        execute(f"ALTER TABLE {SCHEMA}.ledger_rows ALTER {column} SET STORAGE EXTERNAL")  # compressing is too slow


def requests() -> None:
    table(
        "requester",
        "Who may request which release",
        key("policy", Text, part_of("policy.name")),
        key("role", Text),
    )
    table(
        "request",
        "The queue that pg-anon worker serves",
        key("id", BigInteger, Identity()),
        required("policy", Text),
        required("requested_by", Text, default="session_user"),
        required("requested_at", MOMENT, default="now()"),
        required("state", Text, default="'queued'"),
        required("attempts", Integer, default="0"),
        Column("finished_at", MOMENT),
        Column("release", BigInteger),
        Column("error", Text),
        state_is_known="state IN ('queued', 'running', 'done', 'failed')",
    )
