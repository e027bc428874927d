"""Whether a policy fits the data. The checks prove what a policy says; the guards ask whether it says enough."""

from pg_anon.errors import UsageError
from pg_anon.policy.guards.dependence import giving_back
from pg_anon.policy.guards.identifiers import why_identifying
from pg_anon.policy.guards.people import repeating_birth_date, repeating_people, truer_person
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.sample import Sample

MOST_COLUMNS_NAMED = 5


def judged_columns(policy: Policy) -> list[str]:
    """The columns that are released as they are, and that no `accept` vouches for."""
    return [name for name, rule in policy.having("keep", "sensitive").items() if not rule.accept]


def refuse_unsafe(policy: Policy, sample: Sample, person: str | None) -> None:
    """Raise a `UsageError` that names columns, and no value, if the sample shows the policy to be unsafe.

    Args:
        policy: The policy to judge.
        sample: Its columns as they would be released, the source's keys, and any column that could identify a person.
        person: The column that people are counted by, or None where each row counts as a person.
    """
    quasi = list(policy.having("quasi"))
    judged = judged_columns(policy)
    person_keys = []
    if not person:
        suspects = judged if policy.accept else [name for name in sample.columns if name not in quasi]
        person_keys = repeating_people(sample, suspects, quasi)
    person = person or next(iter(person_keys), None)
    people = sample.one_row_each(person)

    keys = [name for name, column in sample.columns.items() if column.in_key or name in (*policy.key, person)]
    problems = {name: "identifies a person" for name in judged if name in person_keys}
    for name in judged:
        trust_name = not _is_much_coarsened(policy.columns[name])
        if reason := why_identifying(people, name, keys=keys, person=person, trust_name=trust_name):
            problems[name] = f"holds {reason}"
    if problems:
        _refuse_columns(policy, problems, "lead back to a person", "Leave it out of the policy")

    if not policy.accept:
        _refuse_repeated_people(sample, quasi, person, is_listed=not person_keys)

    problems = giving_back(
        people,
        quasi=quasi,
        judged={name: policy.columns[name].role for name in judged},
        accepted=[name for name in policy.having("keep", "sensitive") if name not in judged],
    )
    if problems:
        _refuse_columns(policy, problems, "split classes into fewer than k people", 'Leave it out, or make it "quasi"')


def _refuse_repeated_people(sample: Sample, quasi: list[str], person: str | None, *, is_listed: bool) -> None:
    """`person` is the policy's person column if it `is_listed`, and otherwise the one that was found in the data."""
    key = truer_person(sample, person, quasi) if person and is_listed else person
    if key:
        sign = f'column "{key}" identifies a person who has several rows'
        fix = f'Give "{key}" role = "person".'
    elif not person and (born := repeating_birth_date(sample, quasi)):
        sign = f'far too many that share "{born}" are alike in the other quasi-identifiers'
        fix = 'Add the key of each person to the source, and give it role = "person".'
    else:
        return
    raise UsageError(
        f"Rows repeat people: {sign}. The policy does not count those people, so a class could be one person.",
        f'{fix} If k should count rows all the same, say why above [columns], with accept = "reason".',
    )


def _is_much_coarsened(rule: ColumnPolicy) -> bool:
    """A date of birth that is cut to its year is no longer one, but one that is cut to its day still is."""
    return bool(rule.min_level) or rule.step in ("year", "decade")


def _refuse_columns(policy: Policy, problems: dict[str, str], harm: str, fix: str) -> None:
    named = [f'"{name}" ({policy.columns[name].role}) {problem}' for name, problem in problems.items()]
    if len(named) > MOST_COLUMNS_NAMED:
        named[MOST_COLUMNS_NAMED:] = [f"and there are {len(named) - MOST_COLUMNS_NAMED} more"]
    raise UsageError(
        f"Column {'; '.join(named)}. Releasing that could {harm}.",
        f'{fix}. If it is safe all the same, say why on its line, with accept = "reason".',
    )
