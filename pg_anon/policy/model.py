"""What to release and how well to protect it. The same model backs TOML files, the catalog and the API."""

import math
import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import fields, replace

from pg_anon import limits
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.hierarchy.kinds import DATE_UNITS

Role = Literal["quasi", "sensitive", "keep", "person"]
Method = Literal["kam-rct", "full-domain", "weighted-buckets", "personalized-buckets"]
Effort = Literal["paper", "normal", "max"]
Diversity = Literal["distinct", "entropy", "recursive", "frequency"]
Form = Literal["view", "table"]

METHODS: tuple[Method, ...] = get_args(Method)
EFFORTS: tuple[Effort, ...] = get_args(Effort)
DEFAULT_K = 10
DEFAULT_L = 2
DEFAULT_C = 3.0
STEP_WORDS = ("exact", *DATE_UNITS)

Name = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1, le=limits.ROWS)]
Level = Annotated[int, Meta(ge=0, le=limits.HIERARCHY_DEPTH)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]

KEYS_BY_ROLE = {
    "quasi": {"hierarchy", "step", "top", "bottom", "level", "min_level", "max_level", "weight", "missing"},
    "sensitive": {"l", "t", "diversity", "c", "distance", "bands", "value_weights", "weight", "missing"},
    "person": {"missing"},
    "keep": set(),
}


class ColumnPolicy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    role: Role
    hierarchy: Name | None = None
    step: int | float | str | None = None
    top: int | float | str | None = None
    bottom: int | float | str | None = None
    level: Level | None = None
    min_level: Level | None = None
    max_level: Level | None = None
    weight: Positive | None = None
    missing: list[str] = []
    l: Count | None = None
    t: Share | None = None
    diversity: Diversity | None = None
    c: Positive | None = None
    distance: Literal["equal", "ordered"] | None = None
    bands: Annotated[int, Meta(ge=2, le=200)] | list[float] | Literal["exact"] | None = None
    value_weights: list[Positive] | dict[str, Positive] | None = None
    note: str | None = None


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: Name | None = None
    table: Name | None = None
    query: Name | None = None
    key: list[Name] = []
    k: Annotated[int, Meta(ge=2, le=limits.ROWS)]
    spare: Annotated[int, Meta(ge=0, le=limits.ROWS)] = 0
    l: Count | None = None
    t: Share | None = None
    diversity: Diversity | None = None
    c: Positive | None = None
    method: Method = "kam-rct"
    effort: Effort = "normal"
    delta: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    max_suppression: Share = 0.01
    max_gone: Share = 0.35
    schema: Name = "anonymized"
    form: Form = field(default="view", name="as")
    grant: list[Name] = []
    columns: dict[str, ColumnPolicy]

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
    def uses_buckets(self) -> bool:
        return self.method.endswith("buckets")

    def sensitive(self, name: str) -> ColumnPolicy:
        """A sensitive column with the policy's l, t, diversity and c filled in where it has none."""
        column = self.columns[name]
        return replace(
            column,
            l=column.l or self.l or DEFAULT_L,
            t=self.t if column.t is None else column.t,
            diversity=column.diversity or self.diversity or ("frequency" if self.uses_buckets else "distinct"),
            c=column.c or self.c or DEFAULT_C,
        )

    def to_dict(self) -> dict[str, Any]:
        """In the TOML form, without the settings that have their default."""
        defaults = {item.encode_name: item.default for item in fields(self)}
        return {key: value for key, value in msgspec.to_builtins(self).items() if value != defaults[key]}

    def changed(self, **settings: Any) -> "Policy":
        """A validated copy with the settings, named as in TOML, that are not None."""
        given = {key: value for key, value in settings.items() if value is not None}
        if (given.get("method", self.method), given.get("effort", self.effort)) != (self.method, self.effort):
            given.setdefault("delta", None)  # it belongs to one method at one effort
        return parse_policy(self.to_dict() | given)

    def tightened(self, k: int | None = None, l: int | None = None, t: float | None = None) -> "Policy":
        """A copy with a stricter requirement. A looser one is refused."""
        for flag, looser, current in (
            ("k", k is not None and k < self.k, self.k),
            ("l", l is not None and l < (self.l or DEFAULT_L) and self.having("sensitive"), self.l or DEFAULT_L),
            ("t", t is not None and self.t is not None and t > self.t, self.t),
        ):
            if looser:
                raise UsageError(
                    f"--{flag} would loosen the approved policy, which has {flag} = {current}.",
                    "Flags may only tighten it. Change the policy itself with `pg-anon policy apply`.",
                )
        columns = {
            name: replace(
                column,
                l=column.l and max(column.l, l or 1),
                t=column.t if column.t is None or t is None else min(column.t, t),
            )
            for name, column in self.columns.items()
        }
        # Spelt out, or --method could trade the bucket methods' stricter default for a looser one.
        diversity = self.diversity or ("frequency" if self.uses_buckets else None)
        return replace(self, columns=columns, diversity=diversity).changed(k=k, l=l, t=t)


PolicyLike = Policy | Mapping[str, Any] | str | Path


def as_policy(policy: PolicyLike) -> Policy:
    """Validate a `Policy`, a mapping with the keys of the TOML form, or the path of a TOML file."""
    if isinstance(policy, str | Path):
        return read_policy(Path(policy))
    return parse_policy(policy.to_dict() if isinstance(policy, Policy) else policy)


def read_policy(path: Path) -> Policy:
    try:
        return parse_policy(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}.", 'Text needs straight quotes, as in role = "quasi".'
        ) from None


def policy_toml(policy: Policy) -> str:
    """The form that `read_policy` reads, with one line for each column."""
    import tomli_w

    def scalar(value: Any) -> str:
        return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")

    def key(name: str) -> str:
        return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")

    def inline(value: Any) -> str:
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{key(name)} = {inline(item)}" for name, item in value.items()) + " }"
        return "[" + ", ".join(map(scalar, value)) + "]" if isinstance(value, list) else scalar(value)

    settings = policy.to_dict()
    columns = {key(name): column for name, column in settings.pop("columns").items()}
    width = max(map(len, columns))
    lines = [f"{name} = {inline(value)}" for name, value in settings.items()]
    lines += ["", "[columns]", *(f"{name:{width}} = {inline(column)}" for name, column in columns.items())]
    return "\n".join(lines) + "\n"


def parse_policy(settings: Mapping[str, Any]) -> Policy:
    columns = settings.get("columns")
    if not isinstance(columns, Mapping) or not columns:
        raise UsageError("The policy lists no columns.", 'Add [columns], with lines such as age = { role = "quasi" }.')
    top_level = {key: [value] if key in ("key", "grant") and isinstance(value, str) else value
                 for key, value in settings.items()}  # fmt: skip
    policy = _convert(top_level | {"columns": {}}, Policy, "the policy")
    policy = replace(policy, columns={str(name): _parse_column(name, column) for name, column in columns.items()})
    _check_whole(policy)
    return policy


def _convert(settings: Mapping[str, Any], model: type[Any], where: str) -> Any:
    known = {item.encode_name: item for item in fields(model)}
    for key, value in settings.items():
        if key not in known:
            raise UsageError(
                f'Unknown key "{key}" in {where}.', did_you_mean(key, known, f"The keys are: {', '.join(known)}.")
            )
        choices = {"role": Role, "method": Method, "effort": Effort, "diversity": Diversity, "as": Form}.get(key)
        if choices and value is not None and value not in get_args(choices):
            raise UsageError(f'"{value}" is no {key} for {where}.', f"Use one of: {', '.join(get_args(choices))}.")
    try:
        return msgspec.convert(dict(settings), model)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace("`", "").replace(" | null", "").partition(" - at $.")
        raise UsageError(
            f"Bad {key or 'settings'} in {where}: {problem[0].lower()}{problem[1:]}.", "See docs/policies.md."
        ) from None


def _parse_column(name: str, settings: Any) -> ColumnPolicy:
    where = f'column "{name}"'
    if not isinstance(settings, Mapping):
        raise UsageError(
            f"The settings of {where} are not a table.",
            f'Write {name} = {{ role = "quasi" }}, and put settings of the whole policy above [columns].',
        )
    settings = {key: value.isoformat() if isinstance(value, date) else value for key, value in settings.items()}
    if isinstance(settings.get("missing"), list):
        settings["missing"] = [str(it).lower() if isinstance(it, bool) else str(it) for it in settings["missing"]]
    column: ColumnPolicy = _convert(settings, ColumnPolicy, where)

    def refuse(problem: str, fix: str) -> UsageError:
        return UsageError(f'Column "{name}" {problem}.', fix)

    given = msgspec.to_builtins(column)
    for key in sorted(given.keys() - KEYS_BY_ROLE[column.role] - {"role", "note"}):
        raise refuse(f'has role "{column.role}", which takes no "{key}"', "Remove the key, or change the role.")
    numbers = [*given.values(), *(column.bands if isinstance(column.bands, list) else [])]
    if any(isinstance(value, float) and not math.isfinite(value) for value in numbers):
        raise refuse("has a setting that is not a finite number", "Replace inf or nan.")
    if isinstance(column.step, int | float) and column.step <= 0:
        raise refuse(f"has step = {column.step}", 'Use a step above 0, or step = "exact".')
    if isinstance(column.step, str) and column.step not in STEP_WORDS:
        raise refuse(f'has step = "{column.step}"', f"Use a number, or one of: {', '.join(STEP_WORDS)}.")
    if column.step is not None and column.hierarchy:
        raise refuse("has both a step and a hierarchy", "On a hierarchy, min_level does the job of step.")
    if column.level is not None and given.keys() & {"min_level", "max_level"}:
        raise refuse("has both a fixed level and bounds on it", "Keep either level, or min_level and max_level.")
    if column.max_level is not None and (column.min_level or 0) > column.max_level:
        raise refuse("has min_level above max_level", "Lower min_level.")
    if isinstance(column.bands, list) and (not column.bands or column.bands != sorted(set(column.bands))):
        raise refuse("has band edges that do not rise", "List them in rising order, such as bands = [1000, 5000].")
    return column


def _check_whole(policy: Policy) -> None:
    if policy.table and policy.query:
        raise UsageError("The policy has both a table and a query.", "Keep one of them.")
    if not policy.having("quasi"):
        raise UsageError(
            "The policy has no quasi-identifier.",
            'Give role = "quasi" to the columns that an outsider could know, such as age, sex and postcode.',
        )
    if len(policy.having("person")) > 1:
        raise UsageError("The policy has more than one person column.", "Keep the one that identifies a person.")
    if not policy.having("sensitive") and ((policy.l or 1) > 1 or policy.t is not None or policy.uses_buckets):
        raise UsageError(
            "l, t and the bucket methods protect sensitive columns, and the policy has none.",
            'Give role = "sensitive" to a column, or drop the setting.',
        )
    if policy.delta is not None and (policy.method, policy.effort) != ("kam-rct", "paper"):
        raise UsageError("delta belongs to kam-rct at effort paper.", "Add --effort paper, or drop delta.")
    for name in policy.key:
        if name in policy.having("keep", "sensitive"):
            raise UsageError(f'Column "{name}" is a key, which leads back to a source row.', "Do not release it.")
    for role, limit in (("quasi", limits.QUASI_COLUMNS), ("sensitive", limits.SENSITIVE_COLUMNS)):
        count = sum(column.role == role for column in policy.columns.values())
        if count > limit:
            raise UsageError(f"The policy has {count} {role} columns; the limit is {limit}.", "Leave some out.")
    for name in (policy.name or "", policy.schema):
        if len(name.encode()) > limits.NAME_BYTES:
            raise UsageError(f'"{name}" is longer than the {limits.NAME_BYTES} bytes of a name.', "Shorten it.")
    if policy.schema == "pganon":
        raise UsageError("The schema pganon is private to the catalog.", "Publish to another schema.")
