"""The numbers by which a ledger knows a key or a person that someone typed."""

from psycopg import errors
from psycopg.sql import SQL, Composable, Literal

from pg_anon.db.connection import Connection, value
from pg_anon.db.source.relation import Source
from pg_anon.db.source.snapshot import key_number, person_number
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy


def key_of(conn: Connection, source: Source, policy: Policy, key: object) -> int:
    """A key of several columns is a tuple, in the order of their names."""
    names = source.key_under(policy)
    parts = key if isinstance(key, tuple) else (key,)
    if len(parts) != len(names):
        raise UsageError(
            f"The key has {len(names)} column(s), and {len(parts)} value(s) were given.",
            f"Give a value for each of {', '.join(names)}, in that order, with commas between them.",
        )
    cells = [_typed(source, name, part) for name, part in zip(names, parts, strict=True)]
    return _evaluate(conn, key_number(conn, [source.columns[name] for name in names], cells), names)


def person_of(conn: Connection, source: Source, policy: Policy, person: object) -> int:
    assert policy.person
    cell = _typed(source, policy.person, person)
    return _evaluate(conn, person_number(conn, source.columns[policy.person], cell), [policy.person])


def _typed(source: Source, name: str, text: object) -> Composable:
    if name not in source.columns:
        raise UsageError(f'The source no longer has the column "{name}".', "Put it back, or publish first.")
    column = source.columns[name]
    # Padding and scale are part of how a key prints. Any other length would only cut the text down to another key.
    type_name = column.declared_type if column.type in ("character", "numeric") else column.type
    return SQL("{}::{}").format(Literal(str(text)), SQL(type_name))


def _evaluate(conn: Connection, number: Composable, names: list[str]) -> int:
    try:
        return value(conn, SQL("SELECT {}").format(number))
    except (errors.DataError, errors.IntegrityError):
        raise UsageError(f"A value does not fit the type of {', '.join(names)}.", "Check its spelling.") from None
