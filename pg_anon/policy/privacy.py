"""The privacy models for a sensitive column, one class each. docs/privacy-models.md defines them.

Every model is closed under union: if two sets of rows satisfy it, so do both together. Merging classes and the
argument for a series of releases both rest on that. A set of rows whose values are all harmless satisfies every model,
and a set with no value at all satisfies none.

The engine and SQL each test a model in their own way, and both take what they must test from here.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pg_anon.policy.model import ColumnPolicy, Diversity

if TYPE_CHECKING:  # Every command imports this module, so it must not load numpy.
    from pg_anon.columns import Array

K_ANONYMITY = "k-anonymity"  # The name of the check that every policy has.
STRICTLY = 1 - 1e-6  # The engine keeps this far inside a bound that must not be reached.


class BandFacts(NamedTuple):
    """What a model may know of a column, as arrays by band. A band is a value, or a range of numbers."""

    share: Array  # of the released rows that have a value
    harmless: Array
    exempt: Array  # from max_share


class Hint(NamedTuple):
    """A model in the terms that the engine can steer by and test. The engine never limits a harmless band."""

    l: int = 1
    diversity: Diversity = "distinct"
    c: float = 0.0
    t: float | None = None
    ceiling: Array | float = 1.0  # the largest share of a class that each band may fill
    floor: Array | float = 0.0  # the smallest share of a class's harmful rows that each band must fill


@dataclass(frozen=True)
class PrivacyModel(ABC):
    """One model, as a column's rule sets it.

    Attributes:
        rule: The column's settings with their defaults filled in, as `Policy.sensitive` gives them.
        name: What the SQL check of this model calls itself.
        keys: The policy keys that set the model. The SQL check reads them under the same names.
        figure: The figure of a `Verification` that the check gives, if any.
        depends_on_table: Does it compare a class with the whole release? Leaving out one class can then fail another.
        counts_bands: Does it count ranges of numbers, where the column has them, and not single numbers?
        citation: Where the model was defined.
    """

    rule: ColumnPolicy

    name: ClassVar[str]
    keys: ClassVar[tuple[str, ...]]
    figure: ClassVar[Literal["l", "t"] | None] = None
    depends_on_table: ClassVar[bool] = False
    counts_bands: ClassVar[bool] = True
    citation: ClassVar[str]

    @property
    @abstractmethod
    def is_asked_for(self) -> bool:
        """Does the rule ask for this model?"""

    @property
    def is_monotone(self) -> bool:
        """Does a class that satisfies the model still do so, whichever rows join it?"""
        return False

    @abstractmethod
    def hint(self, bands: BandFacts) -> Hint:
        """What the engine must do to satisfy the model, for a column with these bands."""

    @property
    def sql_rule(self) -> dict[str, Any]:
        """This model's part of the JSON that `pganon.check_column` reads."""
        return {key: getattr(self.rule, key) for key in self.keys}

    @property
    @abstractmethod
    def setting(self) -> str:
        """The model and its parameter, in a few words."""

    @abstractmethod
    def promise(self, column: str, unit: str = "value") -> str:
        """A sentence for the report, which says what holds once the check has passed.

        Args:
            column: The column's name, as it is to appear.
            unit: "range" where the check counted bands of numbers.
        """


class LDiversity(PrivacyModel):
    """Every class holds l well-represented values. The subclasses differ in what well represented means."""

    kind: ClassVar[Diversity]
    keys: ClassVar[tuple[str, ...]] = ("l", "diversity")
    figure: ClassVar[Literal["l", "t"] | None] = "l"
    citation = "Machanavajjhala, Kifer, Gehrke and Venkitasubramaniam, 2007"

    @property
    def is_asked_for(self) -> bool:
        return (self.rule.l or 1) > 1 and self.rule.diversity == self.kind

    def hint(self, bands: BandFacts) -> Hint:
        return Hint(l=self.rule.l or 1, diversity=self.kind, c=self.rule.c or 0.0)

    @property
    def setting(self) -> str:
        return f"{self.name}, l = {self.rule.l}"

    def promise(self, column: str, unit: str = "value") -> str:
        return f"Each class holds at least {self.rule.l} different {unit}s of {column}."


class DistinctDiversity(LDiversity):
    """A class has l different values."""

    name = "distinct l-diversity"
    kind = "distinct"

    @property
    def is_monotone(self) -> bool:
        # One harmful row brings a class of harmless ones to two values, but no further.
        return not self.rule.harmless or self.rule.l == 2


class EntropyDiversity(LDiversity):
    """The entropy of a class's values is at least ln(l)."""

    name = "entropy l-diversity"
    kind = "entropy"


class RecursiveDiversity(LDiversity):
    """The commonest value has fewer than c times the rows of the values from the l-th commonest down."""

    name = "recursive l-diversity"
    kind = "recursive"
    keys = ("l", "diversity", "c")
    figure = None  # Its check gives c.


class FrequencyDiversity(LDiversity):
    """No value fills more than 1/l of a class."""

    name = "frequency l-diversity"
    kind = "frequency"
    citation = "Xiao and Tao, 2006"

    def hint(self, bands: BandFacts) -> Hint:
        return super().hint(bands)._replace(ceiling=1 / (self.rule.l or 1))


class MaxShare(PrivacyModel):
    """No value fills more than max_share of a class, apart from one that fills over half of the table."""

    name = "largest share"
    keys = ("max_share",)
    citation = "Wong, Li, Fu and Wang, 2006"

    @property
    def share(self) -> float:
        return 1.0 if self.rule.max_share is None else self.rule.max_share

    @property
    def is_asked_for(self) -> bool:
        return self.share < 1

    def hint(self, bands: BandFacts) -> Hint:
        return Hint(ceiling=bands.exempt.choose([self.share, 1.0]))

    @property
    def setting(self) -> str:
        return f"max_share = {self.share:g}"

    def promise(self, column: str, unit: str = "value") -> str:
        return (
            f"No {unit} of {column} fills more than {self.share * 100:g}% of a class, "
            "unless it filled over half of the table when it was first released."
        )


class Likeness(PrivacyModel):
    """Enhanced beta-likeness: a value's shares q of a class and p of the table keep (q - p) / p <= min(beta, -ln p)."""

    name = "beta-likeness"
    keys = ("beta",)
    depends_on_table = True
    citation = "Cao and Karras, 2012"

    @property
    def is_asked_for(self) -> bool:
        return self.rule.beta is not None

    def hint(self, bands: BandFacts) -> Hint:
        import numpy as np

        with np.errstate(divide="ignore"):
            gain = np.minimum(self.rule.beta or 0.0, -np.log(bands.share))
        return Hint(ceiling=bands.share * (1 + gain))

    @property
    def setting(self) -> str:
        return f"{self.name}, beta = {self.rule.beta:g}"

    def promise(self, column: str, unit: str = "value") -> str:
        times = 1 + (self.rule.beta or 0.0)
        return f"No {unit} of {column} is more than {times:g} times as common in a class as in the whole release."


class Disclosure(PrivacyModel):
    """Delta-disclosure privacy: every value's share q of a class and p of the release keep |ln(q / p)| < delta."""

    name = "delta-disclosure"
    keys = ("disclosure",)
    depends_on_table = True
    citation = "Brickell and Shmatikov, 2008"

    @property
    def factor(self) -> float:
        """e to the power of delta. Past the cap, which avoids an overflow, no table could tell the difference."""
        return math.exp(min(self.rule.disclosure or 0.0, 100))

    @property
    def is_asked_for(self) -> bool:
        return self.rule.disclosure is not None

    def hint(self, bands: BandFacts) -> Hint:
        # Harmless rows may join any class, so a floor on the share of all its rows would not be closed under union.
        harmful_share = bands.share[~bands.harmless].sum() or 1.0
        factor = self.factor**STRICTLY
        return Hint(ceiling=bands.share * factor, floor=bands.share / harmful_share / factor)

    @property
    def setting(self) -> str:
        return f"{self.name}, delta = {self.rule.disclosure:g}"

    def promise(self, column: str, unit: str = "value") -> str:
        return (
            f"Each {unit} of {column} is about as common in every class as in the whole release: "
            f"within a factor of {self.factor:.3g}."
        )


class Closeness(PrivacyModel):
    """The earth mover's distance from a class's values to the release's is at most t."""

    name = "t-closeness"
    keys = ("t", "distance")
    figure = "t"
    depends_on_table = True
    counts_bands = False
    citation = "Li, Li and Venkatasubramanian, 2007"

    @property
    def is_asked_for(self) -> bool:
        return self.rule.t is not None

    def hint(self, bands: BandFacts) -> Hint:
        return Hint(t=self.rule.t)

    @property
    def sql_rule(self) -> dict[str, Any]:
        # Where the policy names no distance, SQL chooses by the column's type.
        ordered = None if self.rule.distance is None else self.rule.distance == "ordered"
        return {"t": self.rule.t, "ordered": ordered}

    @property
    def setting(self) -> str:
        return f"{self.name}, t = {self.rule.t}"

    def promise(self, column: str, unit: str = "value") -> str:
        return (
            f"No class\u2019s mix of {column} is further than {self.rule.t} from the whole release\u2019s, "
            "on a scale from 0 to 1."
        )


MODELS: tuple[type[PrivacyModel], ...] = (
    DistinctDiversity,
    EntropyDiversity,
    RecursiveDiversity,
    FrequencyDiversity,
    MaxShare,
    Likeness,
    Disclosure,
    Closeness,
)


def models_of(rule: ColumnPolicy) -> list[PrivacyModel]:
    """The models that a sensitive column must satisfy. `rule` comes from `Policy.sensitive`."""
    candidates = (model(rule) for model in MODELS)
    return [model for model in candidates if model.is_asked_for]


def model_named(check_name: str) -> type[PrivacyModel] | None:
    """The model whose SQL check has this name, or None for any other check."""
    return next((model for model in MODELS if model.name == check_name), None)
