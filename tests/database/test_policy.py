"""Policy files, flags, and policies in the catalog."""

import re

import pytest

import pg_anon
from pg_anon import UsageError
from pg_anon.policy.overrides import changed, tightened
from pg_anon.policy.toml import policy_toml, read_policy
from pg_anon.policy.validation import parse_policy
from tests.support.tables import QUASI, SENSITIVE, create

CLEAN = """\
table = "source"
k = 3
l = 2

[columns]
"Birth Date" = { role = "quasi", step = "year", bottom = 1937-01-01 }
income       = { role = "quasi", step = 0.5, top = 1000, weight = 2, missing = [-1] }
salary       = { role = "sensitive", bands = [10, 20.5], t = 0.4, note = "it's \\"pay\\"" }
"""


def saved(tmp_path, content):
    path = tmp_path / "policy.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n").rstrip(),
        lambda text: text.replace("1937-01-01", '"1937-01-01"').replace("[-1]", '["-1"]'),
    ],
)
def test_files_as_editors_save_them(tmp_path, save):
    assert read_policy(saved(tmp_path, save(CLEAN))) == read_policy(saved(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.replace('"source"', "\u201csource\u201d"), "straight quotes"),
        (CLEAN.replace("l = 2", "max_supression = 0.1"), 'Did you mean "max_suppression"'),
        (CLEAN.replace("weight", "wieght"), 'column "income". Did you mean "weight"'),
        (CLEAN.replace("k = 3", "k = 1"), "Bad k in the policy: expected int >= 2"),
        (CLEAN.replace("k = 3", 'k = "3"'), "Bad k"),
        (CLEAN.replace("k = 3", ""), "required field k"),
        (CLEAN + "t = 0.2\n", "above [columns]"),
        (CLEAN.replace('"sensitive"', '"secret"'), "quasi, sensitive, keep, person"),
        (CLEAN.replace("weight = 2", "l = 2"), 'takes no "l"'),
        (CLEAN.replace("step = 0.5", "step = nan"), "not a finite number"),
        (CLEAN.replace("top = 1000", 'hierarchy = "h"'), "both a step and a hierarchy"),
        (CLEAN.replace("[10, 20.5]", "[20, 10]"), "do not rise"),
        (CLEAN.replace("l = 2", 'query = "SELECT 1"'), "both a table and a query"),
        (CLEAN.replace("l = 2", 'key = ["salary"]'), "is a key"),
        (CLEAN.replace("l = 2", "delta = 1"), "--effort paper"),
        ('k = 2\n[columns]\nx = { role = "keep" }', "no quasi-identifier"),
        ('k = 2\nl = 2\n[columns]\nx = { role = "quasi" }', "the policy has none"),
        ("k = 2\n[columns]\n" + "".join(f'c{n} = {{ role = "quasi" }}\n' for n in range(201)), "the limit is 200"),
        ("", "no columns"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read_policy(saved(tmp_path, content))


@pytest.mark.parametrize("flags", [{"k": 4}, {"l": 2}, {"t": 0.6}])
def test_flags_never_loosen(flags):
    policy = parse_policy({"k": 5, "l": 3, "t": 0.5, "columns": {"x": QUASI, "s": SENSITIVE}})
    with pytest.raises(UsageError, match="would loosen"):
        tightened(policy, **flags)


def test_another_method_keeps_the_approved_diversity():
    policy = parse_policy({"k": 5, "method": "weighted-buckets", "columns": {"x": QUASI, "s": SENSITIVE}})
    assert changed(tightened(policy), method="kam-rct").sensitive("s").diversity == "frequency"


def test_flags_tighten_columns_with_settings_of_their_own():
    columns = {"x": QUASI, "lax": SENSITIVE | {"l": 1, "t": 0.9}, "strict": SENSITIVE | {"l": 5, "t": 0.1}}
    policy = tightened(parse_policy({"k": 5, "columns": columns}), k=6, l=3, t=0.5)
    rules = [policy.sensitive(name) for name in ("lax", "strict")]
    assert (policy.k, [(rule.l, rule.t) for rule in rules]) == (6, [(3, 0.5), (5, 0.1)])


def test_show_prints_what_apply_reads(db, cli, tmp_path):
    create(db, '"Birth Date" date, income float8, salary int', [])
    assert "version 1" in cli("policy", "apply", saved(tmp_path, CLEAN)).stdout
    expected = changed(read_policy(tmp_path / "policy.toml"), name="source", table="public.source")
    shown = saved(tmp_path, cli("policy", "show", "source").stdout)
    assert read_policy(shown) == expected
    assert shown.read_text().endswith(policy_toml(expected))
    assert "version 1" in cli("policy", "apply", shown).stdout


def test_plain_sql_edits_are_used_and_versioned(db):
    create(db, "x int, y text", [(n, "a") for n in range(8)])
    pg_anon.apply_policy(db.dsn, {"table": "source", "k": 2, "columns": {"x": QUASI}})
    db.sql(
        """UPDATE pganon.policy SET k = 4;
           INSERT INTO pganon.policy_column (policy, name, role) VALUES ('source', 'y', 'keep')"""
    )
    assert pg_anon.publish(db.dsn, table="source").k == 4
    assert db.sql("SELECT DISTINCT x, y FROM anonymized.source ORDER BY 1") == [("4+", "a"), ("<=3", "a")]
    assert pg_anon.releases(db.dsn)[0].policy_version == 2
