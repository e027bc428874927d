"""Two years of reloads, changes to the policy and audiences, judged by readers who pool all that they were given."""

from dataclasses import replace

import pytest

from tests.privacy.judge import subtraction, truth
from tests.privacy.judge.hospital import Hospital
from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.verdict import findings

SENSITIVE = {"diagnosis": Requirement(), "hiv": Requirement()}
AUDIENCES = {
    "research": {"k": 10, "l": 3, "columns": ["age", "admitted", "diagnosis", "tag"]},
    "public": {"k": 20, "columns": ["age", "diagnosis", "tag"], "steps": {"age": 10}},
}
AUDIENCE_TERMS = {
    "research": {"k": 10, "sensitive": {"diagnosis": Requirement(l=3)}},
    "public": {"k": 20},
}


def change_the_policy(hospital):
    columns = dict(hospital.policy["columns"])
    audiences = dict(hospital.policy.get("audiences", {}))
    match hospital.month:
        case 3 | 6 | 9:
            added = {3: "room", 6: "hiv", 9: "ward"}[hospital.month]
            columns[added] = hospital.columns[added]
        case 1 | 11:
            added = {1: "research", 11: "public"}[hospital.month]
            audiences[added] = AUDIENCES[added]
        case 12:
            hospital.db.sql("ALTER TABLE source RENAME hiv TO hiv_status")
            columns["hiv_status"] = columns.pop("hiv") | {"renamed_from": "hiv"}
        case 14:
            columns["age"] = columns["age"] | {"step": 5}
        case 15:
            hospital.db.sql("ALTER TABLE source ALTER age TYPE bigint")
        case 17 | 20:
            del columns[{17: "room", 20: "ward"}[hospital.month]]
        case 22:
            columns["room"] = hospital.columns["room"]
        case _:
            return
    hospital.apply(columns=columns, audiences=audiences)


def reload(hospital):
    """Rows arrive, leave, come back and change, and the load numbers them all anew, in a new order.

    Each row changes in one column at most. With no key, pg-anon takes a row that changes in more for a new one.
    """
    columns = ["age", "ward", "room", "diagnosis", "diagnosis", "hiv"]
    *changing, leaver, other_leaver = hospital.some(len(columns) + 2)
    for tag, column in zip(changing, columns, strict=True):
        hospital.change(tag, column)
    if hospital.departed:
        hospital.bring_back(hospital.random.choice(sorted(hospital.departed)))
    hospital.delete([leaver, other_leaver])
    hospital.admit(hospital.random.choice([2, 10, 25]))
    order = hospital.some(len(hospital.rows))
    hospital.rows = {tag: hospital.rows[tag] for tag in order}
    hospital.keys = {tag: key for key, tag in enumerate(order)}


def pooled(hospital):
    """Every release of every audience, in the order of publication."""
    copies = zip(hospital.months, *hospital.audience_months.values(), strict=True)
    return [copy for month in copies for copy in month]


@pytest.mark.parametrize(("has_key", "outdated"), [(False, "hide"), (True, "keep")], ids=["no key", "new keys"])
def test_two_years_name_nobody(db, has_key, outdated):
    # With a person column, no newcomer is taken for a similar row that has just left.
    hospital = Hospital(
        db, SENSITIVE, people=True, without=("room", "hiv", "ward"), hiv_share=0.4, has_key=has_key, outdated=outdated
    )
    hospital.admit(150)
    first = hospital.publish()
    for hospital.month in range(1, 24):
        change_the_policy(hospital)
        reload(hospital)
        last = hospital.publish()
        if has_key and hospital.month % 8 == 5:
            tag = hospital.random.choice(sorted(last.tagged.keys() & hospital.rows.keys()))
            hospital.erase([tag], key=hospital.keys[tag])

    assert findings(hospital.terms, hospital.months) == []
    assert list(subtraction.leaks(hospital.terms, pooled(hospital))) == []
    assert hospital.audience_months.keys() == AUDIENCES.keys()
    for name, months in hospital.audience_months.items():
        terms = replace(hospital.terms, **AUDIENCE_TERMS[name])
        assert [fault for end in range(len(months)) for fault in truth.faults(terms, months[: end + 1])] == []
        assert len(months[-1].release) > 0.8 * len(last.release)
    assert hospital.verify().passed
    for column in ("diagnosis", "hiv", "room"):
        assert any(last.tagged[tag][column] for tag in last.tagged.keys() - first.source.keys())
    assert sum(row["diagnosis"] is not None for row in last.release) > len(last.source) / 2

    # The control is an audience that is grouped from the source, and not from the main release.
    hospital.apply(k=10, audiences={})
    hospital.publish(fresh=True)
    assert "value named" in dict(subtraction.leaks(hospital.terms, hospital.months))
