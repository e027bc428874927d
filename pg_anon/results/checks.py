"""What the SQL checks found."""

from dataclasses import dataclass

from pg_anon.policy.privacy import K_ANONYMITY, PrivacyModel, model_named


@dataclass(frozen=True)
class Check:
    """One row of `pganon.verify`. `achieved` is the figure of the worst class, where the check has one."""

    check_name: str
    column_name: str | None
    required: float | None
    achieved: float | None
    passed: bool
    detail: str | None

    @property
    def model(self) -> type[PrivacyModel] | None:
        """The privacy model of a sensitive column that this checks, if any."""
        return model_named(self.check_name)

    @property
    def unit(self) -> str:
        """What the check of a model counted: values, or ranges of numbers."""
        return "range" if "bands" in (self.detail or "") else "value"

    @property
    def spares_harmless(self) -> bool:
        """Did the check of a model leave some values unlimited, as harmless?"""
        return "harmless" in (self.detail or "")

    def __str__(self) -> str:
        subject = f"{self.check_name} of {self.column_name}" if self.column_name else self.check_name
        figures = None if self.achieved is None else f"{self.achieved:.6g}, against {self.required:g}"
        findings = "; ".join(filter(None, (figures, self.detail)))
        return f"{subject}: {findings}" if findings else subject


@dataclass(frozen=True)
class Verification:
    """All the checks of a release or a table, with the worst k, l and t that they found."""

    passed: bool
    k: int | None
    l: float | None
    t: float | None
    checks: list[Check]

    @classmethod
    def of(cls, checks: list[Check]) -> "Verification":
        def achieved(figure: str) -> list[float]:
            found = [check.achieved for check in checks if _figure(check) == figure and check.achieved is not None]
            return [int(number) if number.is_integer() else number for number in found]

        k, l, t = map(achieved, "klt")
        passed = bool(checks) and all(check.passed for check in checks)
        return cls(passed, int(k[0]) if k else None, min(l, default=None), max(t, default=None), checks)

    @property
    def failures(self) -> str:
        return "; ".join(str(check) for check in self.checks if not check.passed)


def _figure(check: Check) -> str | None:
    if check.model:
        return check.model.figure
    return "k" if check.check_name == K_ANONYMITY else None
