"""How booleans, codes and their prefixes are spelt."""

import re

from pg_anon.hierarchy.kinds import Prefixes

# How PostgreSQL, people and spreadsheets in several languages write a boolean, in lower case.
BOOLEANS = {
    "true": ("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "verdadeiro"),
    "false": ("false", "f", "no", "n", "0", "falsch", "faux", "falso"),
}
DIGIT_GROUPS = re.compile(r"\s*[0-9]+(?:[-\s]+[0-9]*)*")
# A ZIP+4 code whose leading zero was lost.
SHORT_ZIP_PLUS_4 = re.compile(r"\s*[0-9]{4}-[0-9]{4}\s*")


def code_of(value: str, rule: Prefixes) -> str:
    """The value as a code of the rule's digits, or as it is if it is no such code.

    With five digits, 2139 and 02139-4307 both give 02139, and 114 55 gives 11455.
    """
    if not rule.digits or not DIGIT_GROUPS.fullmatch(value):
        return value
    groups = re.findall(r"[0-9]+", value)
    if len(groups) == 1 or (rule.digits == 5 and SHORT_ZIP_PLUS_4.fullmatch(value)):
        return groups[0][: rule.digits].zfill(rule.digits)
    # Only a plain number loses its leading zeros, so a code in several groups is never padded.
    joined = "".join(groups)
    return joined[: rule.digits] if len(joined) >= rule.digits else value


def prefix_label(code: str, length: int, rule: Prefixes) -> str:
    """The code's first characters, then a star for each hidden digit, or one star if it has no fixed length."""
    stars = rule.digits - length if len(code) == rule.digits else 1
    return code if len(code) < length else code[:length] + "*" * stars
