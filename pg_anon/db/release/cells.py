"""SQL for single cells of a release: a label in its column's type, the key that sorts a value, and a value's hash."""

from collections.abc import Sequence
from typing import Literal

from psycopg.sql import SQL, Composable, Composed

from pg_anon.db.source.relation import SourceColumn
from pg_anon.db.source.time_zones import instant_bound, is_shifted
from pg_anon.db.types import pg_type

MICROSECONDS_A_DAY = 86_400_000_000
MOST_SORT_KEYS = 8  # Later columns seldom decide the order, and a key for each would widen every sorted row.


def label(position: int) -> Composable:
    """The label of the quasi-identifier at this position, from a row of ledger_class."""
    return SQL('labels[{}] COLLATE "default"').format(position)


def bound(part: Literal["low", "high"], position: int, column: SourceColumn, time_zone: str) -> Composable:
    """One of its bounds, in the type of `column`."""
    text = f"nullif(lows[{position}], '-Infinity')" if part == "low" else f"nullif(highs[{position}], 'Infinity')"
    return from_text(text, column, time_zone, part)


def mean(place: int, position: int, column: SourceColumn, time_zone: str) -> Composable:
    """The mean at this place, of the quasi-identifier at this position. That of whole numbers need not be whole."""
    text = f"means[{place}]"
    if column.kind in ("integer", "decimal"):
        return SQL(f"{text}::numeric")
    typed = from_text(text, column, time_zone, "high")
    if not is_shifted(column, time_zone):
        return typed
    # A time that the clocks skip is read as a later one, which may lie past the label's bound.
    return SQL("CASE WHEN {0} > {1} THEN {1} ELSE {0} END").format(typed, bound("high", position, column, time_zone))


def weight(place: int) -> Composable:
    """The survey weight, whose mean has this place."""
    return SQL("means[{}]::float8").format(place)


def from_text(text: str, column: SourceColumn, time_zone: str, part: Literal["low", "high"]) -> Composable:
    """A number or date in the type of `column`, from SQL that gives it as the engine writes it."""
    type_name = column.type
    if column.kind == "date":
        moment = f"date 'epoch' + {text}::int"
    elif column.kind == "timestamp":
        days = f"{text}::int8 / {MICROSECONDS_A_DAY} * interval '1 day'"
        moment = f"timestamp 'epoch' + {days} + {text}::int8 % {MICROSECONDS_A_DAY} * interval '1 microsecond'"
    else:
        return SQL(f"{text}::{type_name}")
    typed = SQL(f"CASE WHEN {text} LIKE '%Infinity' THEN {text}::{type_name} ELSE ({moment})::{type_name} END")
    return instant_bound(typed, column, time_zone, part)


def sort_keys(cells: list[Composable], type_names: list[str]) -> list[Composable]:
    """What to put after ORDER BY to order rows by their values. Two values tie only if they print alike."""
    keys = [_sort_key(cell, name) for cell, name in zip(cells[:MOST_SORT_KEYS], type_names, strict=False)]
    if rest := cells[MOST_SORT_KEYS:]:
        keys.append(SQL("ROW({}) USING *<").format(SQL(", ").join(rest)))  # This compares the values' bytes.
    return keys


def print_differently(old: Sequence[Composable], new: Sequence[Composable], type_names: Sequence[str]) -> Composed:
    """A condition that holds wherever a reader could tell two sets of cells apart. Most types need no printing."""
    pairs = (
        SQL("{} IS DISTINCT FROM {}").format(_sort_key(before, name), _sort_key(after, name))
        for before, after, name in zip(old, new, type_names, strict=True)
    )
    return SQL("({})").format(SQL(" OR ").join([SQL("false"), *pairs]))


def _sort_key(cell: Composable, type_name: str) -> Composable:
    kind = pg_type(type_name).kind
    if kind in ("integer", "date", "timestamp"):
        return cell
    if kind == "float":
        return SQL("float8send({})").format(cell)
    if type_name == "text" or type_name.startswith("character varying"):
        return SQL('({}) COLLATE "C"').format(cell)
    return printed([cell])


def printed(cells: list[Composable]) -> Composed:
    """One text that differs whenever a reader could tell two sets of these cells apart."""
    return SQL('ROW({})::text COLLATE "C"').format(SQL(", ").join(cells))


def mark(cell: Composable) -> Composed:
    """A hash of how a value prints, which is never NULL and is the same in every encoding. The ledger stores it."""
    digest = SQL("encode(sha256(convert_to(ROW({})::text, 'UTF8')), 'hex')").format(cell)
    return SQL("('x' || left({}, 16))::bit(64)::int8").format(digest)
