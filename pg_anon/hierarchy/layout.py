"""Telling a hierarchy file's values from its header and index, and refusing layouts that would be misread."""

import re
import unicodedata

from pg_anon.errors import UsageError
from pg_anon.hierarchy.cells import NUMBER, Row, without_first_column
from pg_anon.hierarchy.kinds import ROOT

EXPECTED = "Write a line for each value, with its ever wider groups, such as Masters,Graduate,*"
ROOT_WORDS = {ROOT, "any", "all", "total", "root"}
HEADING = re.compile(
    r"(level|lvl|tier|group|parent|generali[sz]ation)[ _-]?\d*|leaf|value|code|child|category|root", re.IGNORECASE
)
TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|count|summe|gesamt\w*|insgesamt|totale|totaal|合计|总计|合計)[ :]*(\d+ ?\w*)?",
    re.IGNORECASE,
)
OTHER_FORMATS = {
    "JSON": re.compile(r'\A\s*(\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[\s*"))'),
    "XML": re.compile(r"\A\s*<\?xml"),
    "Amnesia's layout": re.compile(r"\A\s*(distinct|range)\s+name .*\s+type "),
}
# What is left of an interval such as [0, 5[ or a set such as {a, b} once a comma has cut it.
CUT_LABEL = re.compile(r"[\[\](] *[-+]?[\d.]+|\{[^{}]+")
# Shorter labels, such as A and a, may well be codes that differ only in case.
SHORTEST_WORD = 3


def refuse_other_formats(text: str) -> None:
    for name, pattern in OTHER_FORMATS.items():
        if pattern.match(text):
            raise UsageError(f"The file is in {name}, not CSV.", EXPECTED)


def split_header(rows: list[Row], has_header: bool | None) -> tuple[list[str], list[Row]]:
    """The headings, if there are any, and the rows of values.

    Args:
        rows: The whole file.
        has_header: What the user said about the first line, or None to find out from the rows.
    """
    if has_header is not False and _has_index_column(rows):
        rows = without_first_column(rows)
        has_header = True
    if not rows:
        return [], []
    if has_header is None:
        has_header = _is_header(rows)
    if has_header is None:
        cause = (
            f'Cannot tell whether line {rows[0].line}, which starts with "{rows[0].cells[0]}", is a header or a value.'
        )
        raise UsageError(
            cause, "Add --header to skip it, or --no-header to read it as a value. Delete a title or a column of notes."
        )
    if not has_header:
        return [], rows
    header, *body = rows
    if len(body) > 1:
        _refuse_second_header(header, body)
    return header.cells, body


def is_pairs(headings: list[str], rows: list[Row]) -> bool:
    """Is each row a child and its parent, over several levels? Only a header can settle it, so without one, refuse."""
    if any(len(row.cells) > 2 for row in rows):
        return False
    has_parent = {row.cells[0]: row for row in rows if row.cells[-1] not in (ROOT, row.cells[0])}
    listed = {row.cells[0] for row in rows}
    named_so = len(headings) == 2 and "parent" in headings[1].casefold()
    for row in has_parent.values():
        parent = row.cells[1]
        if named_so and parent in listed:
            return True
        if parent in has_parent:
            raise UsageError(
                f'"{parent}" is a group on line {row.line} and a value on line {has_parent[parent].line}, '
                "as in a list of child,parent pairs.",
                f"If it is one, start it with the header child,parent. If not, end every line with the root {ROOT}.",
            )
    return False


def check_paths(rows: list[Row]) -> None:
    """Refuse the first row that is not a value and its groups, up to the root."""
    rooted = next((row.line for row in rows if len(row.cells) > 1 and row.cells[-1] == ROOT), None)
    for line, cells, _ in rows:
        if not cells[0]:
            raise UsageError(
                f"Line {line} has no value in its first column.", "Fill it in; the empty text is written as ''."
            )
        if ROOT in cells[1:] and not {ROOT, ""}.issuperset(cells[cells.index(ROOT, 1) :]):
            raise UsageError(
                f"Line {line} goes on after the root {ROOT}.", "Delete what follows it, such as a column of notes."
            )
        if rooted and cells[-1] != ROOT:
            raise UsageError(
                f"Line {line} does not end in the root {ROOT}, as line {rooted} does.",
                f"Add the {ROOT}, or delete the line if it is a title, a note or a total.",
            )


def check_for_slips(rows: list[Row]) -> None:
    """Refuse what would make a tree, but hardly the one that was meant."""
    if all(len(row.cells) == 1 for row in rows):
        raise UsageError("No line gives its value a group.", f"{EXPECTED}. Or name the separator with --delimiter.")
    _refuse_title_or_total(rows)
    _refuse_gaps(rows)
    _refuse_cut_intervals(rows)
    _refuse_two_spellings(rows)


def _has_index_column(rows: list[Row]) -> bool:
    """pandas and R write row numbers under an empty heading."""
    if len(rows) < 2 or rows[0].cells[0] not in ("", "Unnamed: 0"):
        return False
    body = [row.cells for row in rows[1:]]
    return all(cells[0].isdigit() and len(cells) > 2 for cells in body) and len({it[1] for it in body}) == len(body)


def _all_headings(cells: list[str]) -> bool:
    return all(HEADING.fullmatch(cell) for cell in cells if cell != ROOT)


def _is_header(rows: list[Row]) -> bool | None:
    """Is the first row a header? None where it could be either."""
    first, *rest = (row.cells for row in rows)
    if not rest:
        if ROOT in first:
            return False
        return True if len(first) > 1 and _all_headings(first) else None
    root = rest[0][-1]
    rest_is_rooted = root.casefold() in ROOT_WORDS and all(cells[-1] == root for cells in rest)
    below = {cell for cells in rest for cell in cells}
    shares_a_group = any(cell in below for cell in first[1:] if cell)
    if rest_is_rooted and first[-1] != root:
        is_full_width = len(first) >= max(map(len, rest))
        return True if _all_headings(first) or (is_full_width and not shares_a_group) else None
    if _all_headings(first) and not _all_headings(rest[0]):
        return None if shares_a_group else True
    # pandas heads the columns of a frame with no names 0, 1, 2.
    starts_with_number = NUMBER.fullmatch(first[0]) and first[:2] != ["0", "1"]
    return False if shares_a_group or first[-1] == ROOT or starts_with_number else None


def _refuse_second_header(header: Row, body: list[Row]) -> None:
    """Skipping a title as if it were the header would make the real header a value."""
    is_narrow = sum(map(bool, header.cells)) < len(body[0].cells)
    if is_narrow and _is_header(body) is not False:
        raise UsageError(
            f"Line {header.line} looks like a title, and line {body[0].line} may be a header.",
            f"Delete line {header.line}.",
        )


def _refuse_title_or_total(rows: list[Row]) -> None:
    for line, cells, _ in (rows[0], rows[-1]):
        if len(cells) == 1:
            raise UsageError(
                f'Line {line} has only "{cells[0]}", which looks like a title or a note.',
                f"Delete it. If it is a value with no group, end every line with the root {ROOT}.",
            )
    *others, (line, cells, _) = rows
    if others and TOTAL.fullmatch(cells[0]) and not any(row.cells[1:] == cells[1:] != [ROOT] for row in others):
        raise UsageError(
            f'Line {line}, "{cells[0]}", looks like a total.', "Delete it. If it is a value, move it off the last line."
        )


def _refuse_gaps(rows: list[Row]) -> None:
    """A spreadsheet saves a merged cell on its first line only, and nothing tells that from a group left out."""
    has_groups = {column for row in rows for column, cell in enumerate(row.cells) if cell not in ("", ROOT)}
    for line, cells, width in rows:
        end = cells.index(ROOT, 1) if ROOT in cells[1:] else width
        for column in range(1, end):
            if column in has_groups and (column >= len(cells) or not cells[column]):
                raise UsageError(
                    f'Line {line} leaves a group of "{cells[0]}" empty, as merged cells do.',
                    f"Fill in the group. If there is none, close the gap, and end every line with the root {ROOT}.",
                )


def _refuse_cut_intervals(rows: list[Row]) -> None:
    for line, cells, _ in rows:
        for cell in cells[:-1]:
            if CUT_LABEL.fullmatch(cell):
                raise UsageError(
                    f'On line {line}, a comma seems to cut a label in two, after "{cell}".',
                    "Put such labels in double quotes, or separate the columns with semicolons.",
                )


def _refuse_two_spellings(rows: list[Row]) -> None:
    """Europe and europe would be two groups, of which each hides fewer values than was meant."""
    first_lines: dict[tuple[str, ...], int] = {}
    for line, cells, _ in rows:
        first_lines.setdefault(tuple(cells[1:]), line)
    spellings: dict[tuple[int, str], tuple[str, int]] = {}
    for groups, line in first_lines.items():
        for column, group in enumerate(groups):
            plain = unicodedata.normalize("NFKC", group).casefold().rstrip(".")
            if sum(map(str.isalpha, plain)) >= SHORTEST_WORD:
                other, other_line = spellings.setdefault((column, plain), (group, line))
                if other != group:
                    raise UsageError(
                        f'Line {other_line} has the group "{other}", and line {line} has "{group}".',
                        "Spell them alike if they are one group, and give them clearly different names if not.",
                    )
