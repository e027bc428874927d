"""Hierarchy files: CSV with a row for each leaf, then its ever wider groups."""

import csv
import io
import re
from pathlib import Path

from pg_anon.errors import UsageError
from pg_anon.hierarchy.building import without_root
from pg_anon.hierarchy.kinds import ROOT, UNLISTED, Tree

DELIMITERS = {";": "semicolon", ",": "comma", "\t": "tab", "|": "bar"}
ROOT_WORDS = {ROOT, "any", "all", "total", "root"}
HEADING = re.compile(
    r"(level|lvl|tier|group|parent|generali[sz]ation)[ _-]?\d*|leaf|value|code|child|category|root", re.IGNORECASE
)
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
QUOTED = r'"(?:[^"]|"")*+"'

Row = tuple[int, list[str]]  # the line it starts on, and its cells


def read_tree(path: Path | str, header: bool | None = None, delimiter: str | None = None) -> Tree:
    """Read a hierarchy file. `header` and `delimiter` are needed only where the file leaves them in doubt."""
    try:
        return _parse(Path(path).read_bytes().decode("utf-8-sig"), header, delimiter)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", 'Save it as "CSV UTF-8".') from None
    except UsageError as error:
        raise UsageError(f"{path}: {error.cause}", error.fix) from None


def tree_csv(tree: Tree) -> str:
    """The form that `read_tree` reads back, and in which no spreadsheet finds a formula."""
    paths = [[_escape(label) for label in path] for path in tree.paths]
    if tree.other is not None:
        paths.append([UNLISTED, _escape(tree.other)])
    depth = max(map(len, paths))
    splits_elsewhere = any(re.search(r"[;\t\r]", label) for path in paths for label in path)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL if splits_elsewhere else csv.QUOTE_MINIMAL)
    writer.writerow(["value", *(f"level {level}" for level in range(1, depth)), "root"])
    writer.writerows([*path, *[""] * (depth - len(path)), ROOT] for path in paths)
    return text.getvalue()


def _needs_escape(label: str) -> bool:
    is_formula = label.startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(label)
    return is_formula or label in ("", ROOT, UNLISTED) or label != label.strip() or label.startswith("'")


def _escape(label: str) -> str:
    return f"'{label}'" if _needs_escape(label) else label


def _unescape(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" and _needs_escape(cell[1:-1]) else cell


def _parse(text: str, header: bool | None, delimiter: str | None) -> Tree:
    if "\0" in text:
        raise UsageError("The file is not UTF-8 text.", 'Save it as "CSV UTF-8".')
    if hint := re.match(r"sep=(.)(?=[\r\n])", text):  # Excel's way to name the delimiter
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    rows = _split(text, _named_delimiter(delimiter) if delimiter else _find_delimiter(text))
    if rows and (_has_header(rows) if header is None else header):
        rows = rows[1:]
    if not rows:
        raise UsageError("The file lists no values.", "Write a row for each value, such as Masters,Graduate,*")
    _check_rows(rows)
    paths = without_root([tuple(filter(None, cells)) for _, cells in rows])
    first_seen: dict[str, tuple[int, tuple[str, ...]]] = {}
    other = None
    for (line, _), cells in zip(rows, paths, strict=True):
        path = tuple(map(_unescape, cells))
        if cells[0] == UNLISTED:
            if len(path) != 2 or other not in (None, path[1]):
                raise UsageError(
                    f"Line {line} must give {UNLISTED} its only group, directly under the root.",
                    f"Write one row such as {UNLISTED},Other,*",
                )
            other = path[1]
            continue
        earlier_line, earlier = first_seen.setdefault(path[0], (line, path))
        if earlier != path:
            raise UsageError(
                f'"{path[0]}" has two parents, on line {earlier_line} and line {line}.',
                "Keep one row for it. Each row starts with the value and ends with its widest group.",
            )
    return Tree([path for _, path in first_seen.values()], other)


def _named_delimiter(name: str) -> str:
    delimiter = ({word: mark for mark, word in DELIMITERS.items()} | {r"\t": "\t"}).get(name, name)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(
            f'"{name}" is no delimiter.', f"Give --delimiter one character, or one of {', '.join(DELIMITERS.values())}."
        )
    return delimiter


def _find_delimiter(text: str) -> str:
    """The mark that sets off the root on the most lines, or else that splits the most."""
    bare = re.sub(QUOTED, "x", text.replace(f'"{ROOT}"', ROOT))
    lines = [line for line in re.split(r"[\r\n]+", bare) if line.strip(" " + "".join(DELIMITERS))]
    scores = {}
    for mark in filter(bare.__contains__, DELIMITERS):
        split = [line for line in lines if mark in line]
        rooted = sum(line.rstrip(mark + " ").rpartition(mark)[2].strip() == ROOT for line in split)
        scores[mark] = (rooted, len(split))
    if not scores:
        return ","
    best = max(scores.values())
    leaders = [mark for mark, score in scores.items() if score == best]
    if len(leaders) == 1 and (best[0] or 2 * best[1] >= len(lines)):
        return leaders[0]
    marks = " or the ".join(DELIMITERS[mark] for mark in scores)
    raise UsageError(
        f"Cannot tell whether the {marks} separates the columns or belongs to the labels.",
        f"Say which separates them with --delimiter and one of {', '.join(DELIMITERS.values())}.",
    )


def _split(text: str, delimiter: str) -> list[Row]:
    """The rows that are not blank, without spaces around cells or an empty margin."""
    if '"' in text:
        text = re.sub(rf"(^|[\r\n{re.escape(delimiter)}]) *({QUOTED}) *", r"\1\2", text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows, line = [], 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise UsageError(
            f"Line {line} has a quote that does not close at the end of its cell.",
            'Close it, and write a quote inside a quoted cell as "".',
        ) from None
    while rows and not any(cells[0] for _, cells in rows):
        rows = [(line, cells[1:]) for line, cells in rows]
    return rows


def _has_header(rows: list[Row]) -> bool:
    (line, first), *rest = rows

    def all_headings(cells: list[str]) -> bool:
        return all(HEADING.fullmatch(cell) for cell in cells if cell != ROOT)

    if not rest:
        return len(first) > 1 and ROOT not in first and all_headings(first)
    root = rest[0][1][-1]
    rest_rooted = root.casefold() in ROOT_WORDS and all(cells[-1] == root for _, cells in rest)
    below = {cell for _, cells in rest for cell in cells}
    shares_a_group = any(cell in below for cell in first[1:] if cell)
    if rest_rooted and first[-1] != root:
        if all_headings(first) or (not shares_a_group and len(first) >= max(len(cells) for _, cells in rest)):
            return True
    elif all_headings(first) and not all_headings(rest[0][1]):
        if not shares_a_group:
            return True
    elif shares_a_group or first[-1] == ROOT or (NUMBER.fullmatch(first[0]) and first[:2] != ["0", "1"]):
        return False
    raise UsageError(
        f'Cannot tell whether line {line}, which starts with "{first[0]}", is a header or a value.',
        "Add --header to skip it, or --no-header to read it as a value.",
    )


def _check_rows(rows: list[Row]) -> None:
    rooted = next((line for line, cells in rows if len(cells) > 1 and cells[-1] == ROOT), None)
    for line, cells in rows:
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
