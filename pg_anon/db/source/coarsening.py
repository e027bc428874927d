"""SQL for the coarsened values of sensitive and kept columns. The values as they are never leave the source."""

import json
import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from psycopg.sql import SQL, Composable, Identifier, Literal

from pg_anon.columns import NUMBERS
from pg_anon.db.catalog import hierarchies as stored_hierarchies
from pg_anon.db.connection import Connection
from pg_anon.db.source import time_zones
from pg_anon.db.source.relation import Source, SourceColumn, present
from pg_anon.db.source.validation import spell_missing
from pg_anon.db.types import pg_type
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.hierarchy.spelling import DIGIT_GROUPS, SHORT_ZIP_PLUS_4
from pg_anon.policy.coarsening import (
    LARGEST_INTEGER,
    BandLabel,
    Coarsening,
    GroupLabel,
    PeriodLabel,
    PrefixLabel,
    Rounding,
    Truncation,
    coarsened_columns,
    coarsening_of,
)
from pg_anon.policy.model import Policy

# A rounded number may not fit its own type, so it gets the widest of its kind.
WIDEST = {"integer": "bigint", "float": "double precision", "decimal": "numeric"}
UNICODE_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
PERIOD_FORMATS = {
    "hour": "YYYY-MM-DD HH24:00",
    "day": "YYYY-MM-DD",
    "month": "YYYY-MM",
    "quarter": 'YYYY-"Q"Q',
    "year": "YYYY",
}
# In each template, x is the value. div and mod are exact, while a quotient is rounded.
NEAREST_MULTIPLE = "pg_catalog.div(2 * x + pg_catalog.sign(x) * {step}, 2 * {step}) * {step}"
BAND = """
    CASE WHEN NOT pg_catalog.abs(x) < 'Infinity' THEN x::pg_catalog.text WHEN x IS NOT NULL THEN (
        SELECT CASE
            WHEN after IS NULL THEN low || '+'
            WHEN NOT {is_whole} THEN coalesce(low || ' to ', '') || '<' || after
            WHEN low IS NULL THEN '<=' || after - 1
            WHEN low = after - 1 THEN low::pg_catalog.text
            ELSE low || CASE WHEN low < 0 THEN ' to ' ELSE '-' END || after - 1
        END
        FROM (SELECT x - pg_catalog.mod(pg_catalog.mod(x, {width}) + {width}, {width}) AS multiple,
                     pg_catalog.width_bucket(x, {edges}) AS edge) nearest,
        LATERAL (SELECT pg_catalog.trim_scale(greatest(multiple, ({edges})[edge])) AS low,
                        pg_catalog.trim_scale(least(multiple + {width}, ({edges})[edge + 1])) AS after) band
    ) END"""
PERIOD = """
    CASE WHEN NOT pg_catalog.isfinite(x) THEN x::pg_catalog.text
         ELSE {} || CASE WHEN x < '0001-01-01' THEN ' BC' ELSE '' END END"""
DECADE = """pg_catalog.to_char(pg_catalog.date_trunc('decade', x), 'YYYY" to "')
    || pg_catalog.to_char(pg_catalog.date_trunc('decade', x) + interval '9 years', 'YYYY')"""
# This is hierarchy.spelling.code_of.
CODE = r"""
    CASE WHEN x !~ {digit_groups} THEN x
         WHEN x !~ '[0-9][^0-9]+[0-9]' OR ({digits} = 5 AND x ~ {short_zip})
             THEN pg_catalog.lpad(pg_catalog.substring(x, '[0-9]+'), {digits}, '0')
         ELSE coalesce(pg_catalog.substring(pg_catalog.regexp_replace(x, '[^0-9]', '', 'g'), {whole_code}), x) END"""
PREFIX = """
    CASE WHEN pg_catalog.length(x) < {length} THEN x ELSE pg_catalog.left(x, {length})
        || pg_catalog.repeat('*', CASE WHEN pg_catalog.length(x) = {digits} THEN {digits} - {length} ELSE 1 END) END"""


@dataclass(frozen=True)
class Coarsened:
    """One column as it is released."""

    column: SourceColumn  # Its kind and type are those of `cell`.
    cell: Composable  # SQL over the source. A value that the policy lists as missing gives NULL.
    is_unlisted: Composable | None  # Where the hierarchy can lack a value, SQL for whether it lacks this row's.


def coarsen(conn: Connection, source: Source, policy: Policy) -> dict[str, Coarsened]:
    """The columns of `source` that `policy` coarsens. A setting that does not suit its column is refused."""
    if not coarsened_columns(policy):
        return {}
    rules = coarsened_columns(spell_missing(conn, policy, source))
    names = {rule.hierarchy for rule in rules.values() if rule.hierarchy}
    hierarchies: Mapping[str, Hierarchy] = {name: stored_hierarchies.load(conn, name)[0] for name in names}
    found = {}
    for name, rule in rules.items():
        column = source.columns[name]
        coarsening = coarsening_of(name, rule, column.kind, hierarchies)
        known = present(Identifier(name), column, rule.missing)
        cell, released_type = _released(conn, known, column, coarsening, policy.time_zone)
        can_lack = isinstance(coarsening, GroupLabel | PrefixLabel)
        found[name] = Coarsened(
            column=replace(column, kind=pg_type(released_type).kind, type=released_type, declared_type=released_type),
            cell=cell,
            is_unlisted=SQL("(({})::pg_catalog.text IS NOT NULL AND {} IS NULL)").format(known, cell)
            if can_lack
            else None,
        )
    return found


def as_released(source: Source, coarsened: Mapping[str, Coarsened]) -> Source:
    """`source`, with the kind and type in which each of the `coarsened` columns is released."""
    return replace(source, columns=source.columns | {name: each.column for name, each in coarsened.items()})


def _released(
    conn: Connection, cell: Composable, column: SourceColumn, coarsening: Coarsening, zone: str
) -> tuple[Composable, str]:
    """SQL for the released value, and its type."""
    match coarsening:
        case Rounding():
            return _rounded(cell, column, coarsening), WIDEST[column.kind]
        case Truncation():
            return _truncated(cell, column, coarsening, zone), column.type
        case BandLabel():
            label = _band(cell, column, coarsening)
        case PeriodLabel():
            label = _period(_on_clock(cell, column, zone), coarsening)
        case PrefixLabel():
            label = _prefix(_text(cell, column, zone), column, coarsening)
        case GroupLabel():
            label = _group(conn, _text(cell, column, zone), coarsening)
    return SQL('({} COLLATE "default")').format(label), "text"


def _with_x(value: Composable, result: Composable) -> Composable:
    """SQL for `result`, in which x stands for `value`. OFFSET 0 has that computed only once."""
    return SQL("(SELECT {} FROM (SELECT {} AS x OFFSET 0) given)").format(result, value)


def _exact(cell: Composable, column: SourceColumn) -> Composable:
    """A float goes by the digits that it prints. Its direct cast would drop some."""
    return SQL("({})::pg_catalog.text::numeric" if column.kind == "float" else "({})::numeric").format(cell)


def _numeric(number: Decimal | None) -> Composable:
    return SQL("{}::numeric").format(None if number is None else str(number))


def _within(coarse: Composable, bottom: Composable, top: Composable) -> Composable:
    """A bottom or top that is NULL changes nothing, since least() and greatest() pass over NULL."""
    clamped = """CASE WHEN x >= {top} THEN {top} WHEN x <= {bottom} THEN {bottom}
                      WHEN x IS NOT NULL THEN least(greatest({coarse}, {bottom}), {top}) END"""
    return SQL(clamped).format(coarse=coarse, bottom=bottom, top=top)


def _rounded(cell: Composable, column: SourceColumn, rounding: Rounding) -> Composable:
    coarse = SQL(NEAREST_MULTIPLE).format(step=_numeric(rounding.step)) if rounding.step else SQL("x")
    if rounding.step and column.kind == "integer":
        largest = _numeric(Decimal(LARGEST_INTEGER - LARGEST_INTEGER % int(rounding.step)))
        coarse = SQL("least(greatest({0}, -{1}), {1})").format(coarse, largest)
    # trim_scale prints equal numbers alike, so that no trailing zero tells a top-coded value from a rounded one.
    result = SQL("CASE WHEN x = 'NaN' THEN x ELSE pg_catalog.trim_scale({}) END::{}").format(
        _within(coarse, _numeric(rounding.bottom), _numeric(rounding.top)), SQL(WIDEST[column.kind])
    )
    return _with_x(_exact(cell, column), result)


def _truncated(cell: Composable, column: SourceColumn, truncation: Truncation, zone: str) -> Composable:
    has_zone = pg_type(column.type).has_time_zone

    def bound(moment: datetime | None) -> Composable:
        clock = SQL("{}::timestamp").format(moment and moment.isoformat(" "))
        return SQL("({} AT TIME ZONE {})").format(clock, zone) if has_zone else clock

    coarse: Composable = SQL("x")
    if truncation.unit:
        call = "pg_catalog.date_trunc({0}, x, {1})" if has_zone else "pg_catalog.date_trunc({0}, x)"
        coarse = SQL(call).format(truncation.unit, zone)
    result = SQL("{}::{}").format(_within(coarse, bound(truncation.bottom), bound(truncation.top)), SQL(column.type))
    return _with_x(cell if has_zone else SQL("({})::timestamp").format(cell), result)


def _on_clock(cell: Composable, column: SourceColumn, zone: str) -> Composable:
    if pg_type(column.type).has_time_zone:
        return time_zones.local_time(cell, zone)
    return SQL("({})::timestamp").format(cell)


def _text(cell: Composable, column: SourceColumn, zone: str) -> Composable:
    """The text by which a hierarchy knows the value."""
    if column.kind in NUMBERS:
        cell = SQL("pg_catalog.trim_scale({})").format(_exact(cell, column))
    elif column.kind == "timestamp":
        cell = _on_clock(cell, column, zone)
    elif column.kind == "citext":
        cell = SQL('pg_catalog.lower(({})::pg_catalog.text COLLATE "default")').format(cell)
    return SQL('(({})::pg_catalog.text COLLATE "C")').format(cell)


def _band(cell: Composable, column: SourceColumn, band: BandLabel) -> Composable:
    edges = SQL("{}::numeric[]").format(Literal([str(edge) for edge in band.edges]))
    label = SQL(BAND).format(width=_numeric(band.width), edges=edges, is_whole=column.kind == "integer")
    return _with_x(_exact(cell, column), label)


def _period(clock: Composable, period: PeriodLabel) -> Composable:
    if period.unit == "decade":
        return _with_x(clock, SQL(PERIOD).format(SQL(DECADE)))
    return _with_x(clock, SQL(PERIOD).format(SQL("pg_catalog.to_char(x, {})").format(PERIOD_FORMATS[period.unit])))


def _prefix(text: Composable, column: SourceColumn, prefix: PrefixLabel) -> Composable:
    digits = prefix.rule.digits
    if column.kind in NUMBERS:
        padded = SQL("CASE WHEN x ~ {} THEN pg_catalog.lpad(x, {}, '0') END")
        text = _with_x(text, padded.format(f"^[0-9]{{1,{digits}}}$", digits))
    elif digits:
        code = SQL(CODE).format(
            digits=digits,
            digit_groups=f"^{DIGIT_GROUPS.pattern}$",
            short_zip=f"^{SHORT_ZIP_PLUS_4.pattern}$",
            whole_code=f"^[0-9]{{{digits}}}",
        )
        text = _with_x(text, code)
    return _with_x(text, SQL(PREFIX).format(length=prefix.length, digits=digits or 0))


def _group(conn: Connection, text: Composable, group: GroupLabel) -> Composable:
    """The tree travels as a jsonb constant, which is searched by halving and needs no table."""
    if conn.info.parameter_status("server_encoding") == "UTF8":
        plain = SQL("normalize(pg_catalog.btrim(x, {}))").format(UNICODE_SPACES)
    else:
        plain = SQL("pg_catalog.btrim(x, {})").format(string.whitespace)
    lookup = """CASE WHEN x IS NOT NULL THEN (
                    SELECT coalesce(groups ->> x, groups ->> {plain}, {other})
                    FROM (SELECT {groups}::pg_catalog.jsonb AS groups) tree
                ) END"""
    groups = json.dumps(group.groups, ensure_ascii=False)
    return _with_x(text, SQL(lookup).format(plain=plain, other=group.other, groups=groups))
