"""What the report's first page asks an officer to weigh, beyond the checks. Each finding is a few sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from pg_anon.policy.privacy import models_of
from pg_anon.render import wording
from pg_anon.render.wording import count, listed, percent
from pg_anon.results.report import Report

# The first page names this many sensitive columns, with the most exposed first. A later page has them all.
MOST_COLUMNS = 2


class Finding(NamedTuple):
    topic: str
    text: str


def warnings(report: Report) -> list[str]:
    """Where the promise does not hold although every check passed."""
    found = [
        f"Overlapping series: {check.detail}, and may then single people out. Give nobody both."
        for check in report.verification.checks
        if check.check_name == wording.OVERLAP
    ]
    releases = [entry for entry in report.history if entry.number]
    if any(entry.fresh for entry in releases[1:]):
        found.append(
            "The series was started afresh (see the history). Someone who kept a release from before that "
            "can compare it with this one, and may single people out."
        )
    if any(entry.rows_withheld is None for entry in releases[1:]):
        found.append(
            "An earlier version of pg-anon updated this series. Someone who kept its releases, and knows who left "
            "or changed between them, may be able to read off those people\u2019s sensitive values."
        )
    return found


def to_weigh(report: Report) -> list[Finding]:
    """The exceptions, the risk that is left, and the cost."""
    topics = {
        "Audience": _audience(report),
        "Exception": _exceptions(report),
        "Risk left": [" ".join(_risk_left(report))],
        "The source": [" ".join(_source_risk(report))],
        "Identifiers": _identifiers(report),
        "Accuracy": [" ".join(_accuracy(report))],
        "Changed rows": [" ".join(_changed_rows(report))],
    }
    return [Finding(topic, text) for topic, texts in topics.items() for text in texts if text]


def _audience(report: Report) -> Iterator[str]:
    if report.made_from:
        yield (
            f"It merges whole classes of the release {report.made_from}. Whoever also has that release, or another "
            "audience of it, is held only to that release\u2019s k. The counts of withheld and outdated rows are "
            "that release\u2019s, and the rows that it left out are not counted again."
        )


def _exceptions(report: Report) -> Iterator[str]:
    policy = report.policy
    if policy.accept:
        yield f"Rows may repeat people, and the policy accepts that: \u201c{policy.accept}\u201d"
    for name, rule in policy.columns.items():
        if rule.accept:
            yield f"{name} is released even if it identifies people: \u201c{rule.accept}\u201d"


def _risk_left(report: Report) -> Iterator[str]:
    policy = report.policy
    checks = report.verification.checks
    if not policy.having("sensitive"):
        yield "The policy calls no column sensitive, so what a whole class shares can be learnt of each member."
    for name in policy.having("sensitive"):
        if not models_of(policy.sensitive(name)):
            yield f"The policy does not protect {name} any further: a whole class may share one value."
    for exposure in sorted(report.exposures, key=lambda each: -each.confidence)[:MOST_COLUMNS]:
        confidence = percent(exposure.confidence)
        sure = f"This release makes a reader at most {confidence} sure of a person\u2019s {exposure.column}"
        if exposure.minority_confidence < exposure.confidence:
            sure += f", and {percent(exposure.minority_confidence)} of any value but the commonest"
        has_harmless = any(check.spares_harmless for check in checks if check.column_name == exposure.column)
        yield f"{sure}, harmless values apart." if has_harmless else f"{sure}."
        if exposure.narrowings and (worst := exposure.narrowings[0]).share:
            known = listed(worst.kept, 4)
            yield f"One who also knows their {known} can read it off for {percent(worst.share)} of the rows."
    if (k := report.verification.k or 0) < wording.CELL_SIZE:
        yield f"A class of {k} is below the common minimum cell size of {wording.CELL_SIZE}."
    if by_population := [check for check in checks if check.check_name in ("k-map", "delta-presence")]:
        yield f"It was checked against a reader who knows no more than this table: {by_population[0].detail}."
    if any(check.check_name == "delta-presence" for check in checks):
        yield "The limit on the chance of presence binds this release alone. Over a series, chances add up."
    if not policy.person:
        yield "The policy names no person column, so k counts rows."


def _source_risk(report: Report) -> Iterator[str]:
    found = report.comparison
    if not found or not found.risk:
        return
    yield f"{percent(found.risk.unique_share)} of its rows single out one person."
    if found.population:
        yield wording.population_risk(found.population)
    if found.survey:
        yield wording.survey_risk(found.survey, report.policy.k)


def _identifiers(report: Report) -> Iterator[str]:
    if not report.signoff.identifiers:
        return
    kinds = [
        f"{listed(kind.released, 4)} ({kind.title.lower()})" for kind in report.signoff.identifiers if kind.released
    ]
    if kinds:
        yield f"By their names, these released columns may hold what HIPAA lists as identifiers: {'; '.join(kinds)}."
    else:
        yield "By its name, no released column holds one of HIPAA\u2019s 18 kinds of identifier."


def _accuracy(report: Report) -> Iterator[str]:
    column = max(report.loss_by_column, key=report.loss_by_column.__getitem__)
    if report.loss_by_column[column]:
        yield f"{column} loses the most detail, {percent(report.loss_by_column[column])}."
    if report.comparison and (answers := report.comparison.answers):
        subject = "The estimates score" if report.policy.estimates else "No estimates are published; they would score"
        yield f"{subject} {answers.k_marginal} of 1,000 for matching the source\u2019s tables."
        yield from wording.weakest_subgroups(answers)


def _changed_rows(report: Report) -> Iterator[str]:
    release = report.history[-1]
    if release.rows_withheld:
        rows = count(release.rows_withheld, report.policy.k).capitalize()
        yield f"{rows} rows have withheld values, shown as NULL so that nobody who left or changed stands out."
    if release.rows_outdated:
        rows = count(release.rows_outdated, report.policy.k).capitalize()
        yield f"{rows} rows are outdated: they have left the source, or show what it no longer says."
    yield from report.advice
