"""The one table of what pg-anon knows about PostgreSQL's types."""

from dataclasses import dataclass

from pg_anon.columns import Kind


@dataclass(frozen=True)
class PgType:
    """A type under any domains, and without a length or precision. The defaults describe one that is not listed."""

    kind: Kind = "other"
    send: str | None = None  # The function that gives a value's bytes, where their number is fixed.
    layout: str | None = None  # Those bytes, as a numpy dtype.
    largest: float | None = None  # A released bound must not pass this, or it would not fit the type.
    arrow: str = "string"  # What an export holds it as, by pyarrow's alias.
    has_time_zone: bool = False  # A value is an instant, whose day depends on where it is seen from.
    has_equality: bool = True
    has_spellings: bool = False  # One value can be typed in several ways, as `yes` and `true`.


# The names are those of format_type(). The kind is "text" where values are equal exactly when they print alike.
TYPES = {
    "smallint": PgType("integer", send="int2send", layout=">i2", largest=2**15 - 1, arrow="int16"),
    "integer": PgType("integer", send="int4send", layout=">i4", largest=2**31 - 1, arrow="int32"),
    "bigint": PgType("integer", send="int8send", layout=">i8", largest=2**63 - 1, arrow="int64"),
    "real": PgType("float", send="float4send", layout=">f4", largest=3.4028235e38, arrow="float32"),
    "double precision": PgType("float", send="float8send", layout=">f8", arrow="float64"),
    "numeric": PgType("decimal"),
    "date": PgType("date", send="date_send", layout=">i4", arrow="date32", has_spellings=True),
    "timestamp without time zone": PgType(
        "timestamp", send="timestamp_send", layout=">i8", arrow="timestamp[us]", has_spellings=True
    ),
    "timestamp with time zone": PgType(
        "timestamp",
        send="timestamptz_send",
        layout=">i8",
        arrow="timestamp[us]",
        has_time_zone=True,
        has_spellings=True,
    ),
    **dict.fromkeys(("text", "character varying", "character", "name"), PgType("text")),
    "boolean": PgType("text", arrow="bool", has_spellings=True),
    "uuid": PgType("text", has_spellings=True),
    "bytea": PgType(arrow="binary"),
    "time without time zone": PgType(arrow="time64[us]", has_spellings=True),
    **dict.fromkeys(("inet", "cidr", "macaddr", "interval", "money"), PgType(has_spellings=True)),
    **dict.fromkeys(
        ("json", "xml", "point", "line", "lseg", "box", "path", "polygon", "circle"), PgType(has_equality=False)
    ),
}

# The element type of the array that a numpy array of each dtype is sent as.
TYPE_OF_DTYPE = {"bool": "bool", "int16": "int2", "int32": "int4", "int64": "int8"}


def pg_type(name: str) -> PgType:
    """What is known of the type that format_type() calls `name`."""
    return TYPES.get(name, PgType())
