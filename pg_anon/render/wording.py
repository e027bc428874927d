"""Figures and settings in words, alike on the command line and on the pages."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from math import ceil

from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.privacy import model_named, models_of
from pg_anon.results.checks import Check
from pg_anon.results.outlook import Course, Month, Outlook
from pg_anon.results.plan import Option, Plan
from pg_anon.results.risk import PopulationUniqueness, SurveyRisk
from pg_anon.results.utility import Answers, Subgroup

CELL_SIZE = 11  # Many health agencies publish no smaller cell.
OVERLAP = "overlapping series"
OF_ANOTHER = ": "  # This parts a check's name from that of the audience or main release that it is about.

# A model's check starts with these words where it is run on these sets of rows. Only 0.2.0 logged the last two.
SCOPES = {"": "class", "cohorts' ": "new cohort", "newcomers' ": "group of new rows", "earlier rows' ": "earlier group"}

# What is true if a check passes. {} stands for its column.
CLAIMS = {
    "release is in place": "The release is in place",
    "columns are the policy's": "It has the policy\u2019s columns, and no others",
    "k-anonymity": "Every class is large enough (k-anonymity)",
    "exempt value is the majority": "The value of {} that may fill a class is the table\u2019s majority",
    "classes are as written": "No class has changed since it was published",
    "series is on record": "The next release can be checked against this one",
    "ledger is whole": "The private record of what was released is whole",
    "cohorts have two people": "Every new cohort has two people or more, unless its values are harmless",
    "values shared by a person's repeats": "Comparing one person\u2019s rows still leaves enough values of {}",
    "cohorts that one person crowds": "Nobody has so many rows in a cohort that a value of {} must be theirs",
    "no row is forgotten": "Every row that was released before is still on record, in its cohort",
    "labels only widen": "No label is narrower than in the last release",
    "newcomers arrive in groups": "New rows arrived in groups that are large enough",
    "cohorts change together": "No row\u2019s values appeared, changed or vanished without its whole cohort\u2019s",
    "withheld values are NULL": "No value that must be withheld is on show",
    "estimates are the release's rows": "The estimates have the release\u2019s rows, and no others",
    "estimates are inside their labels": "Every estimate lies inside its label",
    "k-map": "Every class matches enough people of the population (k-map)",
    "delta-presence": "Nobody in the population is too likely to be in this release (\u03b4-presence)",
    "means are inside their labels": "Every mean of {} lies inside its label",
    "audience nests in its release": "It only merges whole classes of its main release, and shows nothing more",
    OVERLAP: "Another series releases rows of the same table",
    "privileges": "No reader can see the source or private records",
    # Only the log of version 0.2.0 has these.
    "newcomers' k-anonymity": "New rows arrived in groups of enough people",
    "departures are covered": "Where rows left a small class, others were held back with them",
}
ROLES = {
    "quasi": "Quasi-identifier",
    "sensitive": "Sensitive",
    "keep": "Kept",
    "person": "Person",
    "survey_weight": "Survey weight",
}


def listed(names: Iterable[str], most: int = 12) -> str:
    """Like "a, b and c". Those past the `most` are only counted."""
    names = list(names)
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def count(rows: int, k: int) -> str:
    """For a count in which k stands for any number from 1 to k."""
    return f"up to {k:,}" if rows == k else f"{rows:,}"


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def rounded(share: float, precision: float) -> str:
    """For a share that was rounded already, so that 0 only means little."""
    return percent(share) if share else f"<{percent(precision)}"


def treatment(rule: ColumnPolicy, hierarchy_versions: dict[str, int]) -> str:
    """What happens to a column. A sensitive one must have its l and t filled in."""
    if rule.role == "person":
        return "Used to count people; not released"
    if rule.role == "survey_weight":
        return "Released as the mean of its class"
    if rule.role == "keep":
        return released(rule)
    if rule.role == "sensitive":
        models = [model.setting for model in models_of(rule)]
        return f"{released(rule)}, with {' and '.join(models) or 'no diversity asked for'}"
    version = hierarchy_versions.get(rule.hierarchy or "")
    parts = {
        f" along the hierarchy \u201c{rule.hierarchy}\u201d" + f" (version {version})" * bool(version): rule.hierarchy,
        ", with exact bounds" if rule.step == "exact" else f", in steps of {_step(rule.step)}": rule.step,
        f", at level {rule.level}": rule.level,
        f", at level {rule.min_level} or above": rule.min_level,
        f", up to level {rule.max_level}": rule.max_level,
        f"; below {rule.bottom} is one band": rule.bottom,
        f"; {rule.top} and over is one band": rule.top,
        "; with the mean of its class": rule.mean or None,
        f"; weight {rule.weight or 1:g}": rule.weight,
    }
    return "Generalized" + ("".join(text for text, setting in parts.items() if setting is not None) or " as needed")


def released(rule: ColumnPolicy) -> str:
    """What happens to the values of a sensitive or kept column."""
    from pg_anon.policy.coarsening import describe_coarsening  # It loads numpy, which `--help` must not.

    coarsening = describe_coarsening(rule)
    return f"Released, {coarsening}" if coarsening else "Released unchanged"


def _step(step: object) -> str:
    return f"one {step}" if str(step).isalpha() else str(step)


def claim(check: Check) -> str:
    """What is true if a check passes."""
    release, _, name = check.check_name.rpartition(OF_ANOTHER)
    if release:
        return f"{release}: {claim(replace(check, check_name=name))}"
    for prefix, scope in SCOPES.items():
        if model := model_named(check.check_name.removeprefix(prefix)):
            return f"{check.column_name} varies enough in every {scope} ({model.name})"
    return CLAIMS.get(check.check_name, check.check_name.capitalize()).replace("{}", check.column_name or "")


def promises(policy: Policy, checks: list[Check], column: str) -> list[str]:
    """What the checks of a sensitive column's models have shown, a sentence each."""
    rule = policy.sensitive(column)
    own = [check for check in checks if check.column_name == column]
    sentences = [check.model(rule).promise(column, check.unit) for check in own if check.model]
    if not sentences and models_of(rule):
        return [f"{column} joined a running series, and shows only where a cohort\u2019s values vary enough."]
    if any(check.spares_harmless for check in own if check.model):
        sentences.append(
            f"That does not hold for the values of {column} that the policy calls harmless: "
            "they may fill a whole class, and a reader may then learn them."
        )
    return sentences


def population_risk(population: PopulationUniqueness) -> str:
    return (
        f"About {percent(population.unique_share)} of the population of {population.population:,} is unique "
        f"on the quasi-identifiers ({population.estimator}\u2019s estimate)."
    )


def survey_risk(survey: SurveyRisk, k: int = -1) -> str:
    """Give `k` where small counts were raised to it."""
    above = count(survey.rows_above, k) if survey.rows_above else "no"
    return (
        f"By the weights in {survey.column}, matching every row with the population would re-identify about "
        f"{survey.expected:,.0f} of {survey.rows:,} rows, and {above} rows have a risk above "
        f"{percent(survey.threshold)}."
    )


def subgroup(group: Subgroup) -> str:
    return f"{group.column} = {group.label}"


def weakest_subgroups(answers: Answers) -> list[str]:
    """A sentence on the subgroup with the worst answers, and one on that which most often loses its label."""
    sentences = []
    if (worst := answers.worst) and worst.error:
        sentences.append(f"Charts of the rows with {subgroup(worst)} are furthest off, by {percent(worst.error)}.")
    if (hidden := answers.most_hidden) and hidden.labelled < 1:
        share = f"Only {percent(hidden.labelled)}" if hidden.labelled else "Hardly any"
        sentences.append(f"{share} of the rows with {subgroup(hidden)} have a label that says so.")
    return sentences


def assumptions(outlook: Outlook) -> str:
    """What a forecast simulated."""
    rates = outlook.rates
    rows = f"a sample of {outlook.sampled_rows:,} rows" if outlook.sampled_rows else "today's rows"
    return (
        f"A new series from {rows}, by {outlook.method} at k = {outlook.k}. Each month {percent(rates.arrivals)} "
        f"of the rows arrive, {percent(rates.deletions)} are deleted at random and {percent(rates.changes)} change"
        + (", as in the series so far." if outlook.rates_from_log else ".")
        + (" Deletions fall at random, so a retention window withholds less." if rates.deletions else "")
        + (" A sample loses more detail than the whole table would." if outlook.sampled_rows else "")
    )


def milestones(course: Course) -> list[Month]:
    """The first and the last month of a forecast, and a few between."""
    stride = max(ceil((len(course.months) - 1) / 4), 1)
    return [*course.months[:-1:stride], *course.months[-1:]]


def row_counts(options: list[Option]) -> list[str]:
    """The kinds of row that a table of options has a column for. Those that only a series has are left out if 0."""
    forecasts = [option.forecast for option in options if option.forecast]
    in_series = ("waiting", "withheld", "outdated")
    return ["suppressed", *(kind for kind in in_series if any(getattr(each, f"rows_{kind}") for each in forecasts))]


def remarks(option: Option) -> str:
    """How an option stands to the approved policy and to the series."""
    flags = {
        "looser than approved": option.looser,
        "continues the series": option.continues,
        "needs --fresh": option.needs_fresh,
    }
    return "; ".join(remark for remark, applies in flags.items() if applies)


def publish_command(plan: Plan) -> str:
    """The command that publishes one of a plan's options."""
    flags = [
        f"--{flag}" if setting is True else f"--{flag} {shlex.quote(str(setting))}"
        for flag, setting in plan.flags.items()
    ]
    return " ".join([f"pg-anon publish --name {shlex.quote(plan.name)} --k K --method METHOD", *flags])
