"""What to release and how well to protect it. The same model backs TOML files, the catalog and the API."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import fields, replace

from pg_anon import limits
from pg_anon.hierarchy.kinds import DATE_UNITS
from pg_anon.policy.traits import Traits

Role = Literal["quasi", "sensitive", "keep", "person", "survey_weight"]
Method = Literal["kam-rct", "full-domain", "weighted-buckets", "personalized-buckets"]
Effort = Literal["paper", "normal", "max"]
Diversity = Literal["distinct", "entropy", "recursive", "frequency"]
Form = Literal["view", "table"]
Outdated = Literal["hide", "keep"]
LabelStyle = Literal["tight", "fixed"]

METHODS: tuple[Method, ...] = get_args(Method)
EFFORTS: tuple[Effort, ...] = get_args(Effort)
DEFAULT_K = 10
DEFAULT_L = 2
DEFAULT_C = 3.0
DEFAULT_MAX_SHARE = 0.75  # This applies where l > 1.
STEP_WORDS = ("exact", *DATE_UNITS)

Name = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1, le=limits.ROWS)]
ClassSize = Annotated[int, Meta(ge=2, le=limits.ROWS)]
Level = Annotated[int, Meta(ge=0, le=limits.HIERARCHY_DEPTH)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
BandCount = Annotated[int, Meta(ge=2, le=200)]

QUASI = ("quasi",)
SENSITIVE = ("sensitive",)
RELEASED = ("quasi", "sensitive", "keep")


class ColumnPolicy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How one column is treated. docs/policies.md explains each key."""

    role: Annotated[Role, Traits(fixed_in_series=True)]
    hierarchy: Annotated[Name | None, Traits(roles=RELEASED)] = None
    step: Annotated[int | float | str | None, Traits(roles=RELEASED)] = None
    top: Annotated[int | float | str | None, Traits(roles=RELEASED)] = None
    bottom: Annotated[int | float | str | None, Traits(roles=RELEASED)] = None
    level: Annotated[Level | None, Traits(roles=QUASI)] = None
    min_level: Annotated[Level | None, Traits(roles=RELEASED)] = None
    max_level: Annotated[Level | None, Traits(roles=QUASI)] = None
    mean: Annotated[bool, Traits(roles=QUASI)] = False
    weight: Annotated[Positive | None, Traits(roles=("quasi", "sensitive"))] = None
    missing: Annotated[list[str], Traits(roles=("quasi", "sensitive", "person"), quotes_source=True)] = []
    harmless: Annotated[list[str], Traits(roles=SENSITIVE, quotes_source=True)] = []
    outdated: Annotated[Literal["keep"] | None, Traits(roles=SENSITIVE)] = None
    l: Annotated[Count | None, Traits(roles=SENSITIVE, stricter=max)] = None
    t: Annotated[Share | None, Traits(roles=SENSITIVE, stricter=min)] = None
    diversity: Annotated[Diversity | None, Traits(roles=SENSITIVE)] = None
    c: Annotated[Positive | None, Traits(roles=SENSITIVE)] = None
    max_share: Annotated[Share | None, Traits(roles=SENSITIVE, stricter=min)] = None
    beta: Annotated[Positive | None, Traits(roles=SENSITIVE, stricter=min)] = None
    disclosure: Annotated[Positive | None, Traits(roles=SENSITIVE, stricter=min)] = None
    distance: Annotated[Literal["equal", "ordered"] | None, Traits(roles=SENSITIVE)] = None
    bands: Annotated[BandCount | list[float] | Literal["exact"] | None, Traits(roles=SENSITIVE, quotes_source=True)] = (
        None
    )
    value_weights: Annotated[
        list[Positive] | dict[str, Positive] | None, Traits(roles=SENSITIVE, quotes_source=True)
    ] = None
    renamed_from: Annotated[Name | None, Traits()] = None
    accept: Annotated[Name | None, Traits(roles=("sensitive", "keep"))] = None
    note: Annotated[str | None, Traits(quotes_source=True)] = None


class Audience(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A further release, made by merging whole classes of the main one."""

    k: ClassSize | None = None
    l: Count | None = None
    columns: list[Name] = []
    steps: dict[str, int | float | str] = {}
    grant: list[Name] = []


class Population(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The people that the source's are drawn from: a table that counts them, or only their number."""

    table: Name | None = None
    count: Name | None = None
    k: Annotated[int, Meta(ge=2)] | None = None
    max_presence: Share | None = None
    size: Annotated[int, Meta(ge=1)] | None = None


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What to release from one table or query. docs/policies.md explains each key."""

    name: Annotated[Name | None, Traits()] = None
    table: Annotated[Name | None, Traits()] = None
    query: Annotated[Name | None, Traits(quotes_source=True)] = None
    key: Annotated[list[Name], Traits()] = []
    lookups: Annotated[list[Name], Traits()] = []
    time_zone: Annotated[Name, Traits(fixed_in_series=True)] = "UTC"
    k: Annotated[ClassSize, Traits(stricter=max)]
    spare: Annotated[int, Meta(ge=0, le=limits.ROWS), Traits()] = 0
    l: Annotated[Count | None, Traits(stricter=max)] = None
    t: Annotated[Share | None, Traits(stricter=min)] = None
    diversity: Annotated[Diversity | None, Traits()] = None
    c: Annotated[Positive | None, Traits()] = None
    max_share: Annotated[Share | None, Traits(stricter=min)] = None
    method: Annotated[Method, Traits(fixed_in_series=True)] = "kam-rct"
    labels: Annotated[LabelStyle, Traits(fixed_in_series=True)] = "tight"
    effort: Annotated[Effort, Traits()] = "normal"
    delta: Annotated[Annotated[float, Meta(ge=0, le=1e12)] | None, Traits()] = None
    seed: Annotated[int, Meta(ge=0, lt=2**31), Traits()] = 0
    max_suppression: Annotated[Share, Traits()] = 0.01
    max_gone: Annotated[Share, Traits()] = 0.35
    max_drift: Annotated[Share, Traits()] = 0.1
    outdated: Annotated[Outdated, Traits()] = "hide"
    estimates: Annotated[bool, Traits()] = False
    accept: Annotated[Name | None, Traits()] = None
    schema: Annotated[Name, Traits()] = "anonymized"
    form: Annotated[Form, Traits()] = field(default="view", name="as")
    grant: Annotated[list[Name], Traits()] = []
    columns: Annotated[dict[str, ColumnPolicy], Traits()]
    audiences: Annotated[dict[str, Audience], Traits()] = {}
    population: Annotated[Population | None, Traits()] = None
    review: Annotated[dict[str, str], Traits()] = {}

    def having(self, *roles: Role) -> dict[str, ColumnPolicy]:
        return {name: column for name, column in self.columns.items() if column.role in roles}

    @property
    def person(self) -> str | None:
        return next(iter(self.having("person")), None)

    @property
    def class_size(self) -> int:
        """The fewest people in a new class."""
        return self.k + self.spare

    @property
    def is_full_domain(self) -> bool:
        """Does every value of a column go to one level? The other methods label each class on its own."""
        return self.method == "full-domain"

    @property
    def population_models(self) -> Population | None:
        """`[population]`, if it binds the releases to a table."""
        asked = self.population
        return asked if asked and (asked.k, asked.max_presence) != (None, None) else None

    @property
    def keeps_values(self) -> bool:
        """May a sensitive value stay on show after the source has changed it?"""
        return self.outdated == "keep" or any(rule.outdated for rule in self.columns.values())

    @property
    def uses_buckets(self) -> bool:
        return self.method.endswith("buckets")

    def sensitive(self, name: str) -> ColumnPolicy:
        """A sensitive column with the policy's l, t, diversity, c and max_share filled in where it has none."""
        column = self.columns[name]
        l = column.l or self.l or DEFAULT_L
        max_shares = (column.max_share, self.max_share, DEFAULT_MAX_SHARE if l > 1 else 1.0)
        return replace(
            column,
            l=l,
            t=self.t if column.t is None else column.t,
            diversity=column.diversity or self.diversity or ("frequency" if self.uses_buckets else "distinct"),
            c=column.c or self.c or DEFAULT_C,
            max_share=next(share for share in max_shares if share is not None),
        )

    def former_names(self, earlier: Collection[str]) -> dict[str, str]:
        """For each column that an earlier policy with these columns also had, the name that it had there."""
        names = {name: name if name in earlier else rule.renamed_from for name, rule in self.columns.items()}
        return {name: former for name, former in names.items() if former is not None and former in earlier}

    def to_dict(self) -> dict[str, Any]:
        """In the TOML form, without the settings that have their default."""
        defaults = {item.encode_name: item.default for item in fields(self)}
        return {key: value for key, value in msgspec.to_builtins(self).items() if value != defaults[key]}
