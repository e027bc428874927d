"""Hierarchy files: CSV with a line for each value, which gives the value and then its ever wider groups."""

import csv
import io
import re
from pathlib import Path

from pg_anon.errors import UsageError
from pg_anon.hierarchy import layout
from pg_anon.hierarchy.building import tree_from_parents, without_root
from pg_anon.hierarchy.cells import Row, escape, split_rows, unescape
from pg_anon.hierarchy.kinds import ROOT, UNLISTED, Tree

ENCODING_FIX = 'Save it as "CSV UTF-8", or name its encoding with --encoding, such as windows-1252 or utf-16.'


def read_tree(
    path: Path | str, header: bool | None = None, delimiter: str | None = None, encoding: str = "UTF-8"
) -> Tree:
    """Read a hierarchy file.

    Args:
        path: The CSV file.
        header: Is the first line a header? Needed only where the file leaves that in doubt.
        delimiter: A character, or "comma", "semicolon", "tab" or "bar". Needed only where that is in doubt.
        encoding: The name of the file's encoding, such as "windows-1252" or "utf-16".
    """
    text = _read_text(path, encoding)
    try:
        return _parse(text, header, delimiter)
    except UsageError as error:
        raise UsageError(f"{path}: {error.cause}", error.fix) from None


def tree_csv(tree: Tree) -> str:
    """The form that `read_tree` reads back, and in which no spreadsheet finds a formula."""
    paths = [[escape(label) for label in path] for path in tree.paths]
    if tree.other is not None:
        paths.append([UNLISTED, escape(tree.other)])
    width = max(map(len, paths)) + 1
    # A spreadsheet in another locale would start a new cell at these characters, unless the label is quoted.
    splits_elsewhere = any(re.search(r"[;\t\r]", label) for path in paths for label in path)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL if splits_elsewhere else csv.QUOTE_MINIMAL)
    writer.writerow(_export_headings(width))
    writer.writerows(path + [ROOT] * (width - len(path)) for path in paths)
    return text.getvalue()


def _export_headings(width: int) -> list[str]:
    return ["value", *(f"level {level}" for level in range(1, width - 1)), "root"]


def _read_text(path: Path | str, encoding: str) -> str:
    try:
        text = Path(path).read_bytes().decode(encoding)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except LookupError:
        raise UsageError(f'"{encoding}" is no text encoding.', "Use a name such as windows-1252 or utf-16.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not {encoding} text.", ENCODING_FIX) from None
    if "\0" in text:
        raise UsageError(f"{path} is not {encoding} text: it holds a zero byte.", ENCODING_FIX)
    return text.removeprefix("\ufeff")


def _parse(text: str, header: bool | None, delimiter: str | None) -> Tree:
    layout.refuse_other_formats(text)
    headings, rows = layout.split_header(split_rows(text, delimiter), header)
    if not rows:
        raise UsageError("The file lists no values.", layout.EXPECTED)
    if layout.is_pairs(headings, rows):
        return _tree_of_pairs(rows)
    layout.check_paths(rows)
    # An export holds whatever was stored, however odd it looks, and must import again.
    if headings != _export_headings(len(headings)):
        layout.check_for_slips(rows)
    return _tree_of_paths(rows)


def _tree_of_pairs(rows: list[Row]) -> Tree:
    parents = {row.cells[-1] for row in rows if len(row.cells) == 2}
    # Only a top node may lack a parent. Any other row without one is a note, a total or part of a merged cell.
    for line, cells, _ in rows:
        if not cells[0] or (len(cells) == 1 and cells[0] not in parents):
            raise UsageError(
                f"Line {line} lacks its child or its parent.", f"Fill it in, with {ROOT} for no parent, or delete it."
            )
    return tree_from_parents((unescape(row.cells[0]), unescape(row.cells[-1])) for row in rows)


def _tree_of_paths(rows: list[Row]) -> Tree:
    first_seen: dict[str, tuple[int, tuple[str, ...]]] = {}
    other = None
    for row, cells in zip(rows, without_root([tuple(filter(None, row.cells)) for row in rows]), strict=True):
        path = tuple(map(unescape, cells))
        if cells[0] == UNLISTED:
            if len(path) != 2 or other not in (None, path[1]):
                raise UsageError(
                    f"Line {row.line} must give {UNLISTED} its only group, directly under the root.",
                    f"Write one row such as {UNLISTED},Other,*",
                )
            other = path[1]
            continue
        earlier_line, earlier_path = first_seen.setdefault(path[0], (row.line, path))
        if earlier_path != path:
            raise UsageError(
                f'"{path[0]}" has two parents, on line {earlier_line} and line {row.line}.',
                "Keep one row for it. Each row starts with the value and ends with its widest group.",
            )
    return Tree([path for _, path in first_seen.values()], other)
