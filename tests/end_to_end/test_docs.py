"""The manual is run, and checked against the product."""

import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import pg_anon
from pg_anon.cli import main
from pg_anon.demo import data
from tests.support.commands import commands

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
BLOCK = re.compile(r"^```(sh|sql|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_THE_PRODUCT = re.compile(r"^(make |python3? -m |pipx |docker |git ).*\n", re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(own_server, tmp_path, page):
    db = own_server.database()
    for role in ("analyst", "etl"):
        db.role(name=role)
    data.load(db.dsn)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(own_server.bindir), os.environ["PATH"]])
    runners = {
        "sh": ["bash", "-e", "-o", "pipefail", "-c"],
        "sql": ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-c"],
        "python": [sys.executable, "-c"],
    }
    for language, code in BLOCK.findall(page.read_text()):
        result = subprocess.run(
            [*runners[language], NOT_THE_PRODUCT.sub("", code)],
            cwd=tmp_path,
            env=os.environ | db.environment | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"


def test_every_command_is_documented():
    assert [path for path, _ in commands() if path not in MANUAL] == []


def test_every_flag_of_publish_is_documented():
    flags = [parameter.opts[0] for parameter in main.commands["publish"].params]
    assert [flag for flag in flags if f"`{flag}`" not in MANUAL] == []


def test_every_policy_key_is_documented():
    page = (ROOT / "docs/policies.md").read_text()
    fields = msgspec.structs.fields(pg_anon.Policy) + msgspec.structs.fields(pg_anon.ColumnPolicy)
    assert [field.encode_name for field in fields if f"`{field.encode_name}`" not in page] == []


def test_every_name_of_the_api_is_documented():
    assert [name for name in dir(pg_anon) if f"`{name}`" not in MANUAL] == []


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append((page.name, target, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
