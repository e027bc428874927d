"""Drafts and guards on the column names of real tables."""

from functools import cache

import pytest

from tests.support.schemas import SCHEMAS, listed, score


@cache
def scored(name):
    return score(SCHEMAS[name])


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_draft_offers_no_identifier_finds_the_person_and_passes_the_guards_as_a_sensible_policy_does(name):
    assert scored(name).identifiers_offered == []
    assert scored(name).person == next(iter(listed(SCHEMAS[name], "person")), None)
    assert scored(name).refusals == []


def test_nine_in_ten_plain_quasi_identifiers_are_found():
    missed = sum(len(scored(name).quasi_missed) for name in SCHEMAS)
    assert missed <= 0.1 * sum(len(listed(schema, "quasi")) for schema in SCHEMAS.values())


@pytest.mark.parametrize("name", ["mimic", "ibm_hr", "compas", "german_credit", "cdc_cases", "oulad", "mexico_covid"])
def test_outcomes_are_proposed_as_sensitive(name):
    assert scored(name).sensitive_chosen
    assert set(scored(name).sensitive_chosen) <= listed(SCHEMAS[name], "sensitive").keys()


@pytest.mark.parametrize("name", ["synthea", "compas", "omop", "mexico_covid"])
def test_the_same_policy_is_refused_once_it_keeps_the_identifiers(name):
    schema = dict(SCHEMAS[name])
    schema["ordinary"] = schema.pop("identifiers")
    assert "lead back to a person" in score(schema).refusals[-1]
