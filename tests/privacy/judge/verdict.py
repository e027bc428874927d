"""Everything that the judge finds wrong with a series."""

from tests.privacy.judge import subtraction, truth


def findings(terms, months):
    """A list of (kind, detail)."""
    faults = [fault for end in range(len(months)) for fault in truth.faults(terms, months[: end + 1])]
    return faults + list(subtraction.leaks(terms, months))


def kinds(terms, months):
    return {kind for kind, _ in findings(terms, months)}
