"""Whether the latest release is true of its source, complete, and sound when read alone."""

from collections import defaultdict
from functools import partial

from tests.privacy.judge.hospital import KEPT, QUASI, fits, labels


def faults(terms, months):
    """Yield (kind, detail) for each fault of the last of these months."""
    yield from _untrue(terms, months)
    yield from _missing(terms, months)
    yield from _weak_classes(terms, months)


def _versions(terms, months, tag):
    """The versions of a source row that the latest release may show."""
    if tag in months[-1].erased:
        return []
    allowed = months if terms.outdated == "keep" else months[-1:]
    return [month.source[tag] for month in allowed if tag in month.source]


def _could_be(terms, months, shown, tag):
    return any(fits(shown, row) for row in _versions(terms, months, tag))


def _untrue(terms, months):
    last = months[-1]
    tagged = last.tagged
    if len(tagged) + len(last.untagged) < len(last.release):
        yield "shown twice", None
    for tag, shown in tagged.items():
        versions = _versions(terms, months, tag)
        if not versions:
            yield "not in the source", tag
            continue
        if not any(fits(shown, row) for row in versions):
            yield "false label", tag
        for column in (*terms.sensitive, "room"):
            if shown[column] not in (None, *(row[column] for row in versions)):
                yield "false value", (tag, column)
    for shown in last.untagged:
        # A tag never changes, so it is withheld only where a cohort withholds everything.
        if any(shown[column] is not None for column in (*terms.sensitive, *KEPT)):
            yield "value without a tag", shown
    others = {tag for month in months for tag in month.source} - tagged.keys()
    for shown in _unmatched(last.untagged, others, partial(_could_be, terms, months)):
        yield "false label", shown


def _missing(terms, months):
    """A row that has been in the source ever since it was first shown must be there, if only as a withheld row."""
    last = months[-1]
    first_shown = {}
    for index, month in enumerate(months):
        for tag in month.tagged:
            first_shown.setdefault(tag, index)

    def is_owed(tag):
        rows = [month.source.get(tag) for month in months[first_shown[tag] :]]
        if None in rows or tag in last.erased:
            return False
        has_moved = any(row[column] != rows[0][column] for row in rows for column in QUASI)
        return terms.labels_may_widen or terms.outdated == "keep" or not has_moved

    owed = [tag for tag in first_shown.keys() - last.tagged.keys() if is_owed(tag)]
    for tag in _unmatched(owed, last.untagged, lambda tag, shown: _could_be(terms, months, shown, tag)):
        yield "missing", tag


def _unmatched(items, partners, suits):
    """The items that are left over when as many as possible get a partner of their own (Kuhn's algorithm)."""
    suitable = [[index for index, partner in enumerate(partners) if suits(item, partner)] for item in items]
    taken_by = {}

    def place(item, tried):
        for partner in sorted(suitable[item], key=taken_by.__contains__):
            if partner not in tried:
                tried.add(partner)
                if partner not in taken_by or place(taken_by[partner], tried):
                    taken_by[partner] = item
                    return True
        return False

    return [item for index, item in enumerate(items) if not place(index, set())]


def _weak_classes(terms, months):
    patients = {tag: row["patient"] for month in months for tag, row in month.source.items()}
    release = months[-1].release
    classes = defaultdict(list)
    for shown in release:
        classes[labels(shown)].append(shown)
    for label, rows in classes.items():
        # A withheld row could be anyone's, so here it counts as a person of its own.
        people = {patients.get(row["tag"], ("withheld", index)) for index, row in enumerate(rows)}
        if len(people) < terms.k:
            yield "class below k", label
    for column, requirement in terms.sensitive.items():
        table = [row[column] for row in release if row[column] is not None]
        for label, rows in classes.items():
            values = [row[column] for row in rows if row[column] is not None]
            if values and not (requirement.is_diverse(values) and requirement.is_close(values, table)):
                yield "class below the requirement", (label, column, values)
