"""Whether a policy fits its source."""

import re

from msgspec.structs import replace
from psycopg import errors
from psycopg.sql import SQL

from pg_anon.columns import NUMBERS, TIMES
from pg_anon.db.connection import Connection, values
from pg_anon.db.source.relation import Source
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn, output_columns, require_columns

NUMBER = re.compile(r"[-+]?(\d+\.?\d*([eE][-+]?\d+)?|Infinity)|NaN")
WITHOUT_EQUALITY = ("json", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle")
SPELT_MANY_WAYS = ("boolean", "uuid", "inet", "cidr", "macaddr", "interval", "money", "time without time zone")


def validate_against(policy: Policy, source: Source) -> list[OutputColumn]:
    """Refuse a policy that does not fit its source. Returns the columns that it would release."""
    require_columns(policy, source.columns, str(source))
    unchanged = policy.having("keep", "sensitive")
    keys = [[name] for name, column in source.columns.items() if column.unique] + source.unique_together
    for key in keys:
        if unchanged.keys() >= set(key):
            raise UsageError(
                f'Column "{key[-1]}" is (part of) a primary or unique key, which leads back to a source row, '
                f'so it cannot have role "{unchanged[key[-1]].role}".',
                "Leave it out of the policy.",
            )
    for name, rule in policy.columns.items():
        if source.columns[name].kind in NUMBERS and not all(map(NUMBER.fullmatch, rule.missing)):
            raise UsageError(f'Column "{name}" holds numbers, and its "missing" list does not.', "List numbers only.")
        if rule.role in ("sensitive", "person") and source.columns[name].type in WITHOUT_EQUALITY:
            raise UsageError(
                f'Values of the {source.columns[name].type} column "{name}" cannot be compared, so not counted.',
                "Cast it to jsonb or text, in a view or a query.",
            )
    return output_columns(policy, {column.name: column.kind for column in source.columns.values()})


def spell_missing(conn: Connection, policy: Policy, source: Source) -> Policy:
    """Values are matched as text, so 1900-01-01 must become what a timestamp column prints for it."""
    columns = dict(policy.columns)
    for name, rule in columns.items():
        column = source.columns[name]
        if rule.missing and (column.kind in TIMES or column.type in SPELT_MANY_WAYS):
            query = SQL("SELECT unnest($1::text[])::{}::text").format(SQL(column.type))
            try:
                columns[name] = replace(rule, missing=values(conn, query, rule.missing))
            except errors.DataError:
                raise UsageError(
                    f'The "missing" list of column "{name}" holds something that is no {column.type}.', "Correct it."
                ) from None
    return replace(policy, columns=columns)
