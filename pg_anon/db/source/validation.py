"""Whether a policy fits its source's columns, types and constraints. The guards judge the data."""

import re

from msgspec.structs import replace
from psycopg import errors
from psycopg.sql import SQL

from pg_anon.columns import NUMBERS
from pg_anon.db.connection import Connection, values
from pg_anon.db.source.relation import Source
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.output import OutputColumn, output_columns, require_columns

NUMBER = re.compile(r"[-+]?(\d+\.?\d*([eE][-+]?\d+)?|Infinity)|NaN")


def validate_against(policy: Policy, source: Source) -> list[OutputColumn]:
    """Refuse a policy that does not fit its source. Returns the columns that it would release."""
    require_columns(policy, source.columns, str(source))
    _refuse_released_keys(policy, source)
    for name, rule in policy.columns.items():
        column = source.columns[name]
        for key in _value_lists(rule):
            if column.kind in NUMBERS and not all(map(NUMBER.fullmatch, getattr(rule, key))):
                raise UsageError(f'Column "{name}" holds numbers, and its "{key}" list does not.', "List numbers only.")
        if rule.role == "survey_weight" and column.kind not in NUMBERS:
            raise UsageError(f'The survey weight "{name}" is no number.', "Cast it, in a view or a query.")
        if rule.role in ("sensitive", "person") and not pg_type(column.type).has_equality:
            raise UsageError(
                f'Values of the {column.type} column "{name}" cannot be compared, so not counted.',
                "Cast it to jsonb or text, in a view or a query.",
            )
    return output_columns(policy, {column.name: column.kind for column in source.columns.values()})


def _value_lists(rule: ColumnPolicy) -> tuple[str, ...]:
    """The keys that list values of the column's own type. On a hierarchy, a harmless value is a label."""
    return ("missing",) if rule.hierarchy else ("missing", "harmless")


def _refuse_released_keys(policy: Policy, source: Source) -> None:
    unchanged = policy.having("keep", "sensitive")
    keys = [[name] for name, column in source.columns.items() if column.unique] + source.unique_together
    for key in keys:
        if unchanged.keys() >= set(key):
            raise UsageError(
                f'Column "{key[-1]}" is (part of) a primary or unique key, which leads back to a source row, '
                f'so it cannot have role "{unchanged[key[-1]].role}".',
                "Leave it out of the policy.",
            )


def spell_missing(conn: Connection, policy: Policy, source: Source) -> Policy:
    """A copy whose `missing` and `harmless` values are spelt as their columns print them, to be matched as text.

    A timestamp column prints 1900-01-01 with a time of day, and a boolean one prints "no" as "false".
    """
    columns = dict(policy.columns)
    for name, rule in policy.columns.items():
        type_name = source.columns[name].type
        for key in _value_lists(rule):
            if not getattr(rule, key) or not pg_type(type_name).has_spellings:
                continue
            query = SQL("SELECT unnest($1::text[])::{}::text").format(SQL(type_name))
            try:
                columns[name] = replace(columns[name], **{key: values(conn, query, getattr(rule, key))})
            except errors.DataError:
                raise UsageError(
                    f'The "{key}" list of column "{name}" holds something that is no {type_name}.', "Correct it."
                ) from None
    return replace(policy, columns=columns)
