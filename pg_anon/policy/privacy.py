"""The privacy models for a sensitive column, one class each. docs/privacy-models.md defines them.

Every model is closed under union: if two sets of rows satisfy it, so do both together. Merging classes and the
argument for a series of releases both rest on that.

The engine and SQL each test a model in their own way, and both take what they must test from here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pg_anon.policy.model import ColumnPolicy, Diversity

K_ANONYMITY = "k-anonymity"  # The name of the check that every policy has.


@dataclass(frozen=True)
class PrivacyModel(ABC):
    """One model, as a column's rule sets it.

    Attributes:
        rule: The column's settings with their defaults filled in, as `Policy.sensitive` gives them.
        name: What the SQL check of this model calls itself.
        keys: The policy keys that set the model. The SQL check reads them under the same names.
        figure: The figure of a `Verification` that the check gives, if any.
        depends_on_table: Does it compare a class with the whole release? Leaving out one class can then fail another.
        citation: Where the model was defined.
    """

    rule: ColumnPolicy

    name: ClassVar[str]
    keys: ClassVar[tuple[str, ...]]
    figure: ClassVar[Literal["l", "t"] | None] = None
    depends_on_table: ClassVar[bool] = False
    citation: ClassVar[str]

    @property
    @abstractmethod
    def is_asked_for(self) -> bool:
        """Does the rule ask for this model?"""

    @property
    def is_monotone(self) -> bool:
        """Does a class that satisfies the model still do so, whichever rows join it?"""
        return False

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
        return True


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


class Closeness(PrivacyModel):
    """The earth mover's distance from a class's values to the release's is at most t."""

    name = "t-closeness"
    keys = ("t", "distance")
    figure = "t"
    depends_on_table = True
    citation = "Li, Li and Venkatasubramanian, 2007"

    @property
    def is_asked_for(self) -> bool:
        return self.rule.t is not None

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
    Closeness,
)


def models_of(rule: ColumnPolicy) -> list[PrivacyModel]:
    """The models that a sensitive column must satisfy. `rule` comes from `Policy.sensitive`."""
    candidates = (model(rule) for model in MODELS)
    return [model for model in candidates if model.is_asked_for]


def model_named(check_name: str) -> type[PrivacyModel] | None:
    """The model whose SQL check has this name, or None for any other check."""
    return next((model for model in MODELS if model.name == check_name), None)
