"""The relation `<name>_estimated`: the release's rows, with an estimate in place of each label.

Estimates go to places in a class, and the rows take those places in the order of their printed values. So nothing here
reads a key or a ledger entry, and an estimate cannot follow a row from one release to the next.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from psycopg.sql import SQL, Composable, Identifier

from pg_anon import limits
from pg_anon.columns import EARLIEST, LATEST, ORDERED, TIMES, Array, Column
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.connection import Connection
from pg_anon.db.release import cells, checks, grants, placement, publication
from pg_anon.db.release.comments import ON_COLUMN, Comments
from pg_anon.db.release.placement import CLASS, Placement
from pg_anon.db.release.store import Store, describe_columns
from pg_anon.db.release.writer import TEMPLATE as RELEASE_TEMPLATE
from pg_anon.db.release.writer import Writer
from pg_anon.db.source.relation import SourceColumn
from pg_anon.db.source.time_zones import is_shifted
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn
from pg_anon.results.checks import Check
from pg_anon.results.estimates import Estimates

SUFFIX = "_estimated"
TEMPLATE = "pg_temp.pganon_estimated"
EARLIER = "pg_temp.pganon_earlier_estimates"

# A statement's parameters must stay well under PostgreSQL's limit of 1 GB.
CELLS_AT_ONCE = 50_000_000

ON_RELATION = (
    "The rows of {0}, with one plausible value drawn inside each label, for charts and models. "
    "Counts and averages are close to the source's, but no single row's values are real, "
    "and GROUP BY on them proves nothing about k: check that on {0}."
)
ON_CLASS = "The row's class in the release. pg-anon checks the estimates by it."

INSERT_ROWS = """
    INSERT INTO {table} SELECT {columns}, pganon_class FROM (
        SELECT *, (row_number() OVER ())::int AS pganon_place
        FROM ({in_order}) written WHERE pganon_class >= $1 AND pganon_class < $2
    ) placed"""

KEEP_EARLIER = """
    CREATE TEMPORARY TABLE {earlier} ON COMMIT DROP AS
    SELECT pganon_class AS pganon_donor, {estimates},
           row_number() OVER (PARTITION BY pganon_class ORDER BY {order}) - 1 AS pganon_place
    FROM {storage}"""

# $1 has the donor of each class, and $2 the rows that each donor had.
INSERT_CARRIED = """
    INSERT INTO {table} SELECT {columns}, pganon_class FROM (
        SELECT *, ($1::int[])[pganon_class + 1] AS pganon_donor,
               row_number() OVER (PARTITION BY pganon_class ORDER BY {order}) - 1 AS pganon_place
        FROM ({in_order}) written
    ) placed
    JOIN {earlier} earlier ON earlier.pganon_donor = placed.pganon_donor
        AND earlier.pganon_place = placed.pganon_place % ($2::int[])[placed.pganon_donor + 1]
    ORDER BY pganon_class, placed.pganon_place"""


def holds_labels(column: SourceColumn) -> bool:
    """Can its type hold a label such as `021**` as well as a value?"""
    return column.kind == "citext" or column.type in ("text", "character varying", "character", "name")


class EstimatedRelation:
    """Call `plan`, then `write`; or `carry_over` alone. Then call `check` and `finish`.

    Args:
        conn: In the release's transaction.
        policy: The policy of this run.
        output: The release's columns.
        release_relation: The name under which readers find the release.
        preview: Is it for its owner alone?
    """

    def __init__(
        self, conn: Connection, policy: Policy, output: list[OutputColumn], release_relation: str, preview: bool
    ) -> None:
        name = policy.name or ""
        if len((name + SUFFIX).encode()) > limits.NAME_BYTES:
            raise UsageError(
                f'The estimates need the name "{name}{SUFFIX}", which is longer than {limits.NAME_BYTES} bytes.',
                "Give the release a shorter name, or set estimates = false.",
            )
        self._conn = conn
        self._policy = policy
        self._release_relation = release_relation
        self._output = [column for column in output if column.part in ("label", "weight", "value")]
        self._placement = Placement(conn, name + SUFFIX, policy, self._comments(), preview, part_of=name)
        self.relation = self._placement.relation

    def plan(self, source: Mapping[str, SourceColumn], former_names: Mapping[str, str]) -> None:
        """Once the release's columns are known, refuse if the relation cannot be given its own."""
        self._source = source
        columns = [
            SQL("NULL::{} AS {}").format(SQL(_type_of(source[name])), Identifier(name))
            if part == "label"
            else Identifier(name)
            for name, _, part in self._output
        ]
        self._plan(SQL("{}, 0 AS pganon_class").format(SQL(", ").join(columns)), RELEASE_TEMPLATE, former_names)

    def write(
        self, release: int, writer: Writer, store: Store, estimates: Mapping[str, Estimates], sizes: Array
    ) -> None:
        """Write the rows of `store`, which has `sizes[c]` rows in class c, with their estimates."""
        # The codes and values of the first estimated column are $3 and $4, and so on.
        parameters = {name: 3 + 2 * place for place, name in enumerate(estimates)}
        columns = [
            _estimate(self._source[name], parameters[name], self._policy.time_zone)
            if part == "label"
            else Identifier(name)
            for name, _, part in self._output
        ]
        in_order = writer.in_order(store, SQL(CLASS))
        values = [json.dumps(_texts(column)) for column in estimates.values()]

        def fill(table: str) -> None:
            query = SQL(INSERT_ROWS).format(table=SQL(table), columns=SQL(", ").join(columns), in_order=in_order)
            for first, after, rows in _batches(sizes, CELLS_AT_ONCE // len(estimates)):
                codes = [column.codes[rows].astype(np.int32) + 1 for column in estimates.values()]
                pairs = (each for pair in zip(codes, values, strict=True) for each in pair)
                execute_with_arrays(self._conn, query, first, after, *pairs)

        self._placement.copy(fill, release)

    def carry_over(self, release: int, writer: Writer, store: Store, donors: Array, earlier_sizes: Array) -> None:
        """Write the rows of `store` with the last release's estimates, where the source is not at hand.

        Class c takes those of the earlier class `donors[c]`, whose labels must lie inside its own, place by place.
        A row that stays beside an erased one thereby moves to another place, like any row with its values.
        """
        conn, before = self._conn, self._placement.before
        assert before
        self._plan(SQL("*"), before.storage, {})
        types = {name: type_name for name, type_name, _ in describe_columns(conn, TEMPLATE)}
        estimated = [name for name, _, part in self._output if part == "label"]
        unchanged = [name for name, _, part in self._output if part == "value"]
        keys = cells.sort_keys([Identifier(name) for name in unchanged], [types[name] for name in unchanged])
        parts = {"earlier": SQL(EARLIER), "order": SQL(", ").join([SQL(CLASS), *keys])}
        estimates = SQL(", ").join(map(Identifier, estimated))
        conn.execute(SQL(KEEP_EARLIER).format(estimates=estimates, storage=SQL(before.storage), **parts))
        columns = SQL(", ").join(
            Identifier("earlier" if part == "label" else "placed", name) for name, _, part in self._output
        )

        def fill(table: str) -> None:
            in_order = writer.in_order(store, SQL(CLASS))
            query = SQL(INSERT_CARRIED).format(table=SQL(table), columns=columns, in_order=in_order, **parts)
            execute_with_arrays(conn, query, donors.astype(np.int32), earlier_sizes.astype(np.int32))

        self._placement.copy(fill, release)

    def check(self, written: str, release: int) -> list[Check]:
        """Run the SQL checks against the release, which is in the relation `written`."""
        return checks.of_estimates(self._conn, self._placement.storage, written, release)

    def finish(self, release: int, sources: list[str]) -> list[str]:
        """Put the relation in place, with exactly the release's readers. Returns warnings."""
        conn = self._conn
        self._placement.finish(release, sources)
        wanted, granted = grants.readers(conn, self._release_relation), grants.readers(conn, self.relation)
        # Whoever was taken off the release must not keep its rows by another name.
        surplus = [each for each in granted if each not in wanted]
        if surplus:
            conn.execute("CALL pganon._make_private($1)", [self.relation])
        missing = [each for each in wanted if surplus or each not in granted]
        grants.restore(conn, self.relation, self._policy.schema, missing)
        lost = sorted({each["role"] for each in surplus} - {each["role"] for each in wanted})
        return [
            f"{role} may not read {self._release_relation}, and so lost its grant on {self.relation}." for role in lost
        ]

    def _plan(self, columns: Composable, relation: str, former_names: Mapping[str, str]) -> None:
        self._conn.execute(f"DROP TABLE IF EXISTS {TEMPLATE}, {EARLIER}".encode())
        create = SQL("CREATE TEMPORARY TABLE {} ON COMMIT DROP AS SELECT {} FROM {} WITH NO DATA")
        self._conn.execute(create.format(SQL(TEMPLATE), columns, SQL(relation)))
        self._placement.plan(TEMPLATE, former_names)

    def _comments(self) -> Comments:
        comments: Comments = {None: ON_RELATION.format(self._release_relation)}
        for name, source, part in self._output:
            comments[name] = ON_COLUMN["estimate" if part == "label" else part].format(source)
        # A view leaves the class out, but a table cannot.
        return comments | {CLASS: ON_CLASS} if self._policy.form == "table" else comments


def reopen(
    conn: Connection, policy: Policy, output: list[OutputColumn], release_relation: str
) -> EstimatedRelation | None:
    """The published estimates of a release, to be carried over, or None if it has none or their table is gone."""
    published = _find(conn, policy.name or "")
    if published and publication.is_ours(conn, published.storage, published.storage):
        return EstimatedRelation(conn, policy, output, release_relation, preview=False)
    remove(conn, policy.name or "")
    return None


def remove(conn: Connection, name: str) -> None:
    """Drop the estimates of the release `name`, if it has any."""
    if published := _find(conn, name):
        placement.remove(conn, published, "estimates", "set estimates = true")


def _find(conn: Connection, name: str) -> publication.Publication | None:
    found = publication.find(conn, name + SUFFIX)
    return found if found and found.part_of == name else None


def _type_of(column: SourceColumn) -> str:
    """A label may be longer than any value, and the middle of a band may have one more decimal."""
    if column.type == "character":
        return "bpchar"
    return column.type if column.kind in ORDERED or holds_labels(column) else column.declared_type


def _estimate(column: SourceColumn, parameter: int, time_zone: str) -> Composable:
    """SQL for a row's estimate, from the codes in one parameter and the JSON list of values in the next.

    Codes count from 1, so that NULL, which is 0, finds no value.
    """
    code = SQL(f"(${parameter}::int[])[pganon_place]")
    values = SQL(f"${parameter + 1}::jsonb")
    if not pg_type(column.type).send:
        # An array whose items vary in length is searched from its start, but a JSON list is not.
        return SQL("({} ->> nullif({} - 1, -1))::{}").format(values, code, SQL(_type_of(column)))
    estimate = SQL(
        "(SELECT array_agg({} ORDER BY n) FROM jsonb_array_elements_text({}) WITH ORDINALITY AS listed (value, n))[{}]"
    ).format(cells.from_text("value", column, time_zone, "high"), values, code)
    if not is_shifted(column, time_zone):
        return estimate
    # A time that the clocks skip is read as a later one, which may lie past the label's bound.
    return SQL("CASE WHEN {0} > {1} THEN {1} ELSE {0} END").format(estimate, Identifier(f"{column.name}_high"))


def _texts(column: Column) -> list[str]:
    """The distinct values, as the ledger writes a bound."""
    if column.kind in TIMES:
        words = {EARLIEST: "-Infinity", LATEST: "Infinity"}
        return [words.get(value, str(value)) for value in column.values.tolist()]
    if column.kind == "float" and column.largest:
        # The column is a real. PostgreSQL refuses a number that is too small for it, where numpy rounds it to zero.
        return column.values.astype(np.float32).astype(str).tolist()
    if column.kind in ORDERED:
        return [str(value).removesuffix(".0") for value in column.values.tolist()]
    return column.values.tolist()


def _batches(sizes: Array, most_rows: int) -> Iterator[tuple[int, int, slice]]:
    """Runs of whole classes with about `most_rows` rows: the first class, the one after the last, and their rows."""
    starts = np.append(0, np.cumsum(sizes))
    cuts = np.unique(np.append(np.searchsorted(starts, np.arange(0, starts[-1], most_rows)), len(sizes)))
    for first, after in pairwise(cuts.tolist()):
        yield first, after, slice(starts[first], starts[after])
