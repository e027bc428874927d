"""The hashes that a ledger of 0.2.0 may hold for a row.

That version hashed a row's text in the server's encoding, and printed bytea as bytea_output said. Its ledger records
neither, and may since have been restored into a UTF8 database, so each plausible spelling is offered.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from psycopg import errors
from psycopg.sql import SQL, Composable

from pg_anon.columns import Array
from pg_anon.db.connection import Connection, local_setting, values
from pg_anon.db.source.hashing import hash_bytes, hash_stored_text, row_text

# PostgreSQL's server encodings, and Python's names for them.
CODECS = {
    **{f"LATIN{number}": f"latin{number}" for number in range(1, 11)},
    **{f"WIN{number}": f"cp{number}" for number in (*range(1250, 1259), 866, 874)},
    **{f"ISO_8859_{number}": f"iso8859_{number}" for number in range(5, 9)},
    **{name: name for name in ("EUC_CN", "EUC_JP", "EUC_JIS_2004", "EUC_KR")},
    "KOI8R": "koi8_r",
    "KOI8U": "koi8_u",
}
LETTERS_BEYOND_ASCII = r"""
    SELECT DISTINCT regexp_split_to_table(regexp_replace({0} COLLATE "C", '[\x01-\x7f]+', '', 'g'), '')
    FROM {1} WHERE octet_length({0}) > length({0})"""


def former_hashes(
    conn: Connection, relation: Composable, cells: list[Composable], current: Array, read: Callable[[Composable], Array]
) -> list[Array]:
    """Each other hash that 0.2.0 may have given to `cells`, for every row of `relation`.

    `current` holds today's hashes, and `read` fetches a bigint expression in the same order.
    """
    found = [current]
    spellings = list(_spellings(conn, relation, row_text(cells)))
    for bytea_output in ("hex", "escape"):
        for spelling in spellings:
            # Where Python and PostgreSQL disagree on a rare letter, that encoding is passed over.
            with suppress(errors.UntranslatableCharacter), conn.transaction():
                with local_setting(conn, "bytea_output", bytea_output):
                    hashes = read(spelling)
                if not any(np.array_equal(hashes, earlier) for earlier in found):
                    found.append(hashes)
                elif bytea_output == "escape" and spelling is spellings[0]:  # No cell holds a bytea.
                    break
    return found[1:]


def _spellings(conn: Connection, relation: Composable, text: Composable) -> Iterator[Composable]:
    """SQL for the hash of `text` in this server's encoding, and then in each that it may have been restored from."""
    as_stored = hash_stored_text(text)
    yield as_stored
    if conn.info.parameter_status("server_encoding") != "UTF8":
        return
    letters = values(conn, SQL(LETTERS_BEYOND_ASCII).format(text, relation))
    tried = set()
    for encoding, codec in CODECS.items():
        encoded = tuple(letter.encode(codec, errors="ignore") for letter in letters)
        if any(encoded) and encoded not in tried:
            tried.add(encoded)
            # A row with a letter that the encoding lacks came after the restore.
            lacking = "".join(letter for letter, data in zip(letters, encoded, strict=True) if not data)
            yield SQL("CASE WHEN length(translate({0}, {1}, '')) = length({0}) THEN {2} ELSE {3} END").format(
                text, lacking, hash_bytes(SQL("convert_to({}, {})").format(text, encoding)), as_stored
            )
