"""What the SQL checks found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    check_name: str
    column_name: str | None
    required: float | None
    achieved: float | None
    passed: bool
    detail: str | None

    def __str__(self) -> str:
        subject = f"{self.check_name} of {self.column_name}" if self.column_name else self.check_name
        figures = None if self.achieved is None else f"{self.achieved:.6g}, against {self.required:g}"
        findings = "; ".join(filter(None, (figures, self.detail)))
        return f"{subject}: {findings}" if findings else subject


@dataclass(frozen=True)
class Verification:
    passed: bool
    k: int | None
    l: float | None
    t: float | None
    checks: list[Check]

    @classmethod
    def of(cls, checks: list[Check]) -> "Verification":
        def achieved(*names: str) -> list[float]:
            found = [check.achieved for check in checks if check.check_name in names and check.achieved is not None]
            return [int(number) if number.is_integer() else number for number in found]

        k = achieved("k-anonymity")
        l = achieved("distinct l-diversity", "entropy l-diversity", "frequency l-diversity")
        t = achieved("t-closeness")
        passed = bool(checks) and all(check.passed for check in checks)
        return cls(passed, int(k[0]) if k else None, min(l, default=None), max(t, default=None), checks)

    @property
    def failures(self) -> str:
        return "; ".join(str(check) for check in self.checks if not check.passed)
