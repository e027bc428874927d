"""What column names usually mean. In a pattern, a space also matches words that are written together."""

import re
from typing import Literal, NamedTuple

from pg_anon.columns import NUMBERS, TIMES
from pg_anon.policy.draft.profiles import TEXT_KINDS

CATEGORY_KINDS = (*TEXT_KINDS, "integer", "other")
ANY_VALUE_KINDS = (*CATEGORY_KINDS, *NUMBERS)
AMOUNT = "income|salary|wages?|earnings|pay|compensation|net worth|debt|balance|credit score"


class Concept(NamedTuple):
    """A draft takes one column for each topic, and prefers the concepts that are listed first."""

    topic: str
    meaning: str
    pattern: str
    kinds: tuple[str, ...] = CATEGORY_KINDS
    role: Literal["quasi", "sensitive"] = "quasi"


BIRTH_DATE = Concept("age", "a date of birth", "birth( date| day| dt| time)?|dob|born( on| at)?", TIMES)
BIRTH_YEAR = Concept("age", "a year of birth", "birth (year|yr)|year of birth|year born|yob", ("integer",))
AGE = Concept("age", "an age", "age( years| yrs)?", NUMBERS)
POSTCODE = Concept("place", "a postcode", "zip( code)?|post(al)? code|postal|plz", (*TEXT_KINDS, "integer"))
LATITUDE = Concept("latitude", "a latitude", "latitude|lat", NUMBERS)
LONGITUDE = Concept("longitude", "a longitude", "longitude|long?|lng", NUMBERS)
EVENT_DATE = Concept("date", "the date of an event", ".+", TIMES)

CONCEPTS = [
    BIRTH_DATE,
    BIRTH_YEAR,
    AGE,
    Concept("age", "an age group", "age( group)?"),
    Concept("sex", "sex or gender", "sex|gender|is (fe)?male"),
    POSTCODE,
    Concept("place", "a town", "city|town|municipality|borough|district|county"),
    Concept("place", "a region", "state|province|region|canton"),
    LATITUDE,
    LONGITUDE,
    Concept("ethnicity", "race or ethnicity", "race|ethnicity|ethnic( origin)?"),
    EVENT_DATE,
    Concept("family", "marital status", "marital( status)?|civil status|married"),
    Concept("education", "education", "education|educ|degree|qualification|schooling"),
    Concept("occupation", "an occupation", "occupation|profession|job( title)?"),
    Concept("country", "a country or nationality", "country|nationality|citizenship|birth place|place of birth"),
    Concept("employment", "a kind of employment", "employment|work class|industry|sector"),
    Concept("income", "an income or other amount", AMOUNT, NUMBERS),
    Concept("home", "the value of a home", "(house|home|property) (value|price)|rent", NUMBERS),
    Concept("stay", "a length of stay", "length of stay|los|(time|days|nights) in hospital", NUMBERS),
    Concept("insurance", "an insurer", "payer|payor|insurer|insurance"),
    Concept("department", "a department", "department|dept|special(i)?ty|ward|clinic"),
    Concept("language", "a language", "language|mother tongue"),
    Concept("household", "a household's size", "(household|family) size|children|dependents", ("integer",)),
    Concept("height", "a height", "height( cm)?", NUMBERS),
    Concept("weight", "a weight", "weight( kg| lbs?)?|bmi", ANY_VALUE_KINDS),
    *(
        Concept(topic, meaning, pattern, role="sensitive")
        for topic, meaning, pattern in [
            ("diagnosis", "a diagnosis", "diagnos[ie]s|diag|dx|icd|disease|illness|condition|cause of death"),
            ("health", "a health status", "hiv|pregnan(t|cy)|disability|mental health|smok(er|ing)|substance use"),
            ("belief", "a belief or orientation", "religion|sexual orientation|political( party| affiliation)?"),
            ("offence", "an offence", "offen[cs]e|conviction|crime"),
            ("treatment", "a treatment", "medication|drug|prescription|treatment|therapy|procedure"),
            ("result", "a test result", "(test|lab) result"),
            ("income band", "an income band", AMOUNT),
        ]
    ),
]

KEY_ENDINGS = ("id", "nbr", "no", "num", "number", "key", "uuid", "ref", "code")
PERSON_KEYS = [  # whom the rows are most likely about comes first
    "mrn|medical record (no|number)",
    *(
        f"({who})( ({'|'.join(KEY_ENDINGS)}))?"
        for who in (
            "patient|pat",
            "person|subject|participant|respondent|individual|citizen|resident",
            "customer|cust|client|member|beneficiary|subscriber|student|applicant",
            "employee|emp|user",
        )
    ),
]
PERSONAL_NUMBER = "ssn|social security( no| number)?|(nhs|passport|tax|national) (id|no|number)|e mail( address)?"
KEY = "id|uuid|guid|key|pk|fk"
IDENTIFIER = (
    f"{PERSONAL_NUMBER}|(first|last|full|middle|given|family|sur|user|nick)? name|(tele)?phone( number)?|mobile|fax"
    "|address|addr|street|ip|url|iban|passport|licen[cs]e|password|token"
)
FREE_TEXT = "notes?|comments?|remarks?|description|text|message|narrative"
BOOKKEEPING = re.compile(r"\b(created|updated|modified|inserted|loaded|deleted|synced|etl|by)\b")
TALLY = re.compile(r"(number|num|n|no|count|total) ")
QUALIFIER = re.compile(
    r"( (\d+|code|cd|name|desc|label|type|group|band|bracket|range|class|category|level|status|amount|usd|eur))+$"
)


def words(name: str) -> str:
    """`patientID`, `Patient-Id` and `PATIENT_ID` all give "patient id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).lower()


def ends_in(pattern: str, phrase: str) -> bool:
    return re.search(rf"\b({pattern.replace(' ', ' ?')})$", phrase) is not None


def concept_of(name: str, kind: str) -> Concept | None:
    """Go by the noun that the name is about: `home_city_name` is a city, and `city_mayor_name` is not."""
    phrase = words(name)
    if kind in TIMES and BOOKKEEPING.search(phrase):
        return None
    before_preposition = re.split(r" (?:of|at|in|on) ", phrase)[0]
    heads = [phrase, QUALIFIER.sub("", phrase), QUALIFIER.sub("", before_preposition)]
    for concept in CONCEPTS:
        is_tally = concept.role == "sensitive" and TALLY.match(phrase)
        if kind in concept.kinds and not is_tally and any(ends_in(concept.pattern, head) for head in heads):
            return concept
    return None
