"""Splitting the text of a hierarchy file into rows and cells, and keeping labels safe inside cells."""

import csv
import io
import re
from typing import NamedTuple

from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import ROOT, UNLISTED

DELIMITERS = {";": "semicolon", ",": "comma", "\t": "tab", "|": "bar"}
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
QUOTED = r'"(?:[^"]|"")*+"'
# ARX writes intervals as [0, 5[ and sets as {a, b}. Their commas separate no columns.
BRACKETED = r"[\[\](] *[-+]?[\d.]+ *, *[-+]?[\d.]+ *[\[\])]|\{[^{};\t\r\n]*\}"


class Row(NamedTuple):
    """A line of the file.

    Attributes:
        line: The number of the line on which it starts.
        cells: Its cells up to the last one that is filled, without the spaces around them.
        width: How many cells it has, with the empty ones at its end.
    """

    line: int
    cells: list[str]
    width: int


def split_rows(text: str, delimiter: str | None) -> list[Row]:
    """The rows that are not blank.

    Args:
        text: The whole file.
        delimiter: A character or its name, or None to find it from the text.
    """
    if hint := re.match(r"sep=(.)(?=[\r\n])", text):  # This is Excel's way to name the delimiter.
        text = text[hint.end() :]
        delimiter = delimiter or hint[1]
    delimiter = _named_delimiter(delimiter) if delimiter else _find_delimiter(text)
    if '"' in text:  # The csv module takes no spaces around a quoted cell.
        text = re.sub(rf"(^|[\r\n{re.escape(delimiter)}]) *({QUOTED}) *", r"\1\2", text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows = []
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(line, cells, len(record)))
            line = reader.line_num + 1
    except csv.Error:
        raise UsageError(
            f"Line {line} has a quote that does not close at the end of its cell.",
            'Close it, and write a quote inside a quoted cell as "".',
        ) from None
    while rows and not any(row.cells[0] for row in rows):
        rows = without_first_column(rows)
    return rows


def without_first_column(rows: list[Row]) -> list[Row]:
    return [Row(row.line, row.cells[1:], row.width - 1) for row in rows if len(row.cells) > 1]


def escape(label: str) -> str:
    """The label in single quotes, if a spreadsheet would run it or if reading it back would change it."""
    return f"'{label}'" if _needs_escape(label) else label


def unescape(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == "'"
    return cell[1:-1] if is_quoted and _needs_escape(cell[1:-1]) else cell


def _needs_escape(label: str) -> bool:
    is_formula = label.startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(label)
    return is_formula or label in ("", ROOT, UNLISTED) or label != label.strip() or label.startswith("'")


def _named_delimiter(name: str) -> str:
    delimiter = ({word: mark for mark, word in DELIMITERS.items()} | {r"\t": "\t"}).get(name, name)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(
            f'"{name}" is no delimiter.', f"Give --delimiter one character, or one of {', '.join(DELIMITERS.values())}."
        )
    return delimiter


def _find_delimiter(text: str) -> str:
    """The mark that sets off the root on the most lines, or else the one that splits the most lines."""
    bare = re.sub(f"{QUOTED}|{BRACKETED}", "x", text.replace(f'"{ROOT}"', ROOT))
    lines = [line for line in re.split(r"[\r\n]+", bare) if line.strip(" " + "".join(DELIMITERS))]
    scores = {}
    for mark in DELIMITERS:
        if mark in bare:
            split = [line for line in lines if mark in line]
            rooted = sum(line.rstrip(mark + " ").rpartition(mark)[2].strip() == ROOT for line in split)
            scores[mark] = (rooted, len(split))
    if not scores:
        return ","
    most_rooted, most_split = max(scores.values())
    leaders = [mark for mark, score in scores.items() if score == (most_rooted, most_split)]
    if len(leaders) == 1 and (most_rooted or 2 * most_split >= len(lines)):
        return leaders[0]
    marks = " or the ".join(DELIMITERS[mark] for mark in scores)
    raise UsageError(
        f"Cannot tell whether the {marks} separates the columns or belongs to the labels.",
        f"Say which separates them with --delimiter and one of {', '.join(DELIMITERS.values())}.",
    )
