"""Policy files."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.validation import parse_policy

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
            f"{path} is not valid TOML: {error}.",
            'Text needs straight quotes, as in role = "quasi", and spaces must be plain ones, not no-break spaces.',
        ) from None


def policy_toml(policy: Policy, comments: Sequence[str] = ()) -> str:
    """The form that `read_policy` reads, with one line for each column.

    Args:
        policy: The policy to write.
        comments: Lines that go at the end of [columns].
    """
    settings = policy.to_dict()
    columns = {_key(name): column for name, column in settings.pop("columns").items()}
    sections = {f"audiences.{_key(name)}": each for name, each in settings.pop("audiences", {}).items()}
    sections |= {name: settings.pop(name) for name in ("population", "review") if name in settings}
    width = max(map(len, columns))
    lines = [f"{name} = {_inline(value)}" for name, value in settings.items()]
    lines += ["", "[columns]", *(f"{name:{width}} = {_inline(column)}" for name, column in columns.items()), *comments]
    for title, section in sections.items():
        lines += ["", f"[{title}]", *(f"{_key(name)} = {_inline(value)}" for name, value in section.items())]
    return "\n".join(lines) + "\n"


def review_toml(policy: Policy, left_out: Mapping[str, str], suggested: Mapping[str, Mapping[str, Any]]) -> str:
    """The policy with a commented line for each other column, so that to release one is to uncomment it.

    Args:
        policy: The policy to write.
        left_out: The reason for each column that it does not list.
        suggested: The keys for each of those that could be released.
    """
    names = {name: _key(name) for name in left_out}
    width = max(map(len, names.values()), default=0)
    # A reason can name a column, and a line break in that name must not end the comment.
    reasons = {name: reason if reason.isprintable() else ascii(reason) for name, reason in left_out.items()}
    offered = [
        f"# {names[name]:{width}} = {_inline(suggested[name])}  # {reasons[name]}"
        for name in left_out
        if name in suggested
    ]
    withheld = [f"## {names[name]}: {reasons[name]}" for name in left_out if name not in suggested]
    comments = []
    if offered:
        comments += ["", '## Left out. Uncomment a line to release it; "keep" is only for what no outsider could know.']
        comments += offered
    if withheld:
        comments += ["", "## Left out, and not to be released.", *withheld]
    return policy_toml(policy, comments)


def _scalar(value: Any) -> str:
    import tomli_w

    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _key(name: str) -> str:
    import tomli_w

    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(name)} = {_inline(item)}" for name, item in value.items()) + " }"
    return "[" + ", ".join(map(_scalar, value)) + "]" if isinstance(value, list) else _scalar(value)
