"""The reader for whole tables, who intersects and subtracts releases.

A reader can tell two rows apart if, in some month, they differ in being shown, in their labels, or in which of their
columns are withheld or have changed. Rows that never differ in this way form a *group*. Every intersection or
difference of classes, of withheld rows or of changed rows, over any releases, is a union of groups. This reader is told
each person's group, so it learns at least as much as one who must work that out from who arrived, left and changed.
"""

from collections import Counter, defaultdict
from math import prod

from tests.privacy.judge.hospital import KEPT, fits, labels


def leaks(terms, months):
    """Yield (kind, detail) for each thing that these releases give away together."""
    releases = [month.tagged for month in months]
    patients = {tag: row["patient"] for month in months for tag, row in month.source.items()}
    found = groups(releases, [*terms.sensitive, *KEPT])
    for column, requirement in terms.sensitive.items():
        # For each patient and value, the values of each group that shows it, and how many of their rows have it there.
        repeats = defaultdict(list)
        for tags in found:
            showings = list(_showings(releases, tags, column))
            for values, table in showings:
                yield from _weak_group(requirement, values, table, patients)
            for values, _ in showings[-1:]:
                for (patient, value), rows in Counter((patients[tag], values[tag]) for tag in tags).items():
                    repeats[patient, value].append((Counter(values.values()), rows))
        yield from _chronic(requirement, repeats)
    yield from _few_candidates(terms, months, releases, patients)


def groups(releases, columns):
    by_trace = defaultdict(list)
    for tag in sorted(set().union(*releases)):
        by_trace[tuple(_trace(releases, tag, columns))].append(tag)
    return list(by_trace.values())


def _trace(releases, tag, columns):
    """All that can be seen to happen to a row, apart from the values themselves."""
    last_shown = {}
    for release in releases:
        shown = release.get(tag)
        if shown is None:
            yield None
            continue
        yield labels(shown)
        for column in columns:
            if shown[column] is None:
                yield "withheld"
            else:
                yield "same" if last_shown.get(column) == shown[column] else "new"
                last_shown[column] = shown[column]


def _showings(releases, tags, column):
    """Each new set of values that a group showed, by tag, with the whole column of the release that showed it."""
    last = None
    for release in releases:
        values = {tag: release.get(tag, {}).get(column) for tag in tags}
        if None not in values.values() and values != last:
            last = values
            yield values, [row[column] for row in release.values() if row[column] is not None]


def _weak_group(requirement, values, table, patients):
    counts = Counter(values.values())
    if requirement.is_harmless(counts):
        return
    most_rows = max(Counter(patients[tag] for tag in values).values())
    if len(counts) == 1:
        yield "value named", values
    elif any(len(values) - count < most_rows for value, count in counts.items() if value not in requirement.harmless):
        # The person has more rows here than there are other values, so one of their rows has this one.
        yield "value named by counting a person's rows", values
    elif not (requirement.is_diverse(values.values()) and requirement.is_mixed(values.values(), table)):
        yield "group below the requirement", values


def _chronic(requirement, repeats):
    """The reader is told which rows of a patient share a value, and keeps the values that all their groups allow."""
    for (patient, value), places in repeats.items():
        if value in requirement.harmless or sum(rows for _, rows in places) == 1:
            continue
        possible = set.intersection(*({each for each in counts if counts[each] >= rows} for counts, rows in places))
        if len(possible) < 2:
            yield "repeated value named", (patient, value, places)


def _few_candidates(terms, months, releases, patients):
    """Until someone leaves or moves, they could be any row that came with theirs and has always fitted them."""
    ever_tagged = set().union(*releases)
    for start, month in enumerate(months):
        arrivals = releases[start].keys() - set().union(*releases[:start])
        by_history = defaultdict(list)
        for tag in arrivals:
            by_history[tuple(labels(release[tag]) if tag in release else None for release in releases)].append(tag)
        for target in arrivals & month.source.keys():
            row = month.source[target]
            end = start
            while (
                end < len(months) and target in months[end].source and labels(months[end].source[target]) == labels(row)
            ):
                end += 1
            people = {
                patients[tag]
                for tags in by_history.values()
                if all(fits(release[tags[0]], row) for release in releases[start:end] if tags[0] in release)
                for tag in tags
            }
            if len(people) + _withheld_newcomers(month, target, ever_tagged) < terms.k:
                yield "fewer than k candidates", target


def _withheld_newcomers(month, target, ever_tagged):
    """How many of the rows that came with the target can be newcomers who have never shown a value, nor a tag."""
    shown = month.tagged[target]
    withheld = [row for row in month.untagged if labels(row) == labels(shown)]
    if not withheld:
        return 0
    return min(len(withheld), sum(fits(shown, month.source[tag]) for tag in month.source.keys() - ever_tagged))


def best_guess(classes, prior):
    """The likeliest value of someone who has one value in each of these classes, which are Counters of values."""
    return max(
        prior,
        key=lambda value: prior[value] * prod(counts[value] / counts.total() / prior[value] for counts in classes),
    )
