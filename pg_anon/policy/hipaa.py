"""Setting a table's columns against the 18 kinds of identifier in HIPAA's Safe Harbor rule, 45 CFR 164.514(b)(2).

It goes by names and types. That gives an officer a list to check, and proves nothing about the values.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from pg_anon.columns import ORDERED
from pg_anon.policy import vocabulary
from pg_anon.policy.model import RELEASED, Policy

NAMES = "Names"
PLACES = "Places smaller than a state"
DATES = "Dates finer than a year, and ages over 89"
OTHER = "Any other identifying number or code"

# The kinds in the rule's order, each with the English words that name it. Two words are written as one.
TERMS = {
    NAMES: "",
    PLACES: "street address addr precinct tract",
    DATES: "",
    "Telephone numbers": "phone telephone tel mobile",
    "Fax numbers": "fax",
    "Email addresses": "email mail",
    "Social security numbers": "ssn socialsecurity",
    "Medical record numbers": "mrn medicalrecord",
    "Health plan beneficiary numbers": "mbi hicn beneid beneficiaryid memberid subscriberid policynumber",
    "Account numbers": "iban accountnumber accountno accountid cardnumber creditcard",
    "Certificate and licence numbers": "license licence certificate passport drivers",
    "Vehicle identifiers and plates": "vin plate",
    "Device identifiers and serial numbers": "imei udi serial deviceid macaddress",
    "Web addresses": "url website homepage",
    "IP addresses": "ip",
    "Biometric identifiers": "biometric fingerprint voiceprint retina",
    "Photographs of the face": "photo photograph portrait picture",
    OTHER: "",
}

# The vocabulary's concepts also know other languages.
CONCEPTS = {
    "personal_name": NAMES,
    **dict.fromkeys(("postcode", "town", "latitude", "longitude"), PLACES),
    **dict.fromkeys(("birth_date", "birth_year", "part_of_birth_date", "event_date", "age", "age_group"), DATES),
    "contact": OTHER,
}


@dataclass(frozen=True)
class IdentifierKind:
    """One of the 18 kinds, and the columns that seem to hold it."""

    title: str
    released: list[str]
    left_out: list[str]


def screen(policy: Policy, kinds: Mapping[str, str]) -> tuple[IdentifierKind, ...]:
    """All 18 kinds, in the rule's order.

    Args:
        policy: Says which columns are released.
        kinds: The kind of value in each of the source's columns.
    """
    found = {title: IdentifierKind(title, [], []) for title in TERMS}
    for name, kind in kinds.items():
        is_key = name in policy.key or name == policy.person
        if title := _kind_of_identifier(name, kind) or (OTHER if is_key else None):
            is_released = name in policy.columns and policy.columns[name].role in RELEASED
            (found[title].released if is_released else found[title].left_out).append(name)
    return tuple(found.values())


def _kind_of_identifier(name: str, kind: str) -> str | None:
    match = vocabulary.match(name, kind)
    by_concept = CONCEPTS.get(match.concept.name) if match else None
    if by_concept == DATES and kind in ORDERED:
        return DATES
    words = vocabulary.words(name)
    spellings = {*words, *map("".join, pairwise(words))}
    # The later kinds are the narrower: an email address is no place, and a licence plate is no licence.
    by_words = next((title for title in reversed(TERMS) if spellings & set(TERMS[title].split())), None)
    return by_words or by_concept or (OTHER if vocabulary.is_key_name(name) else None)
