import re
from pathlib import Path

import pytest

import pg_anon


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [("engine", "pg_anon.db|pg_anon.api|psycopg|sqlalchemy"), ("db", "pg_anon.engine|pg_anon.api|numba")],
)
def test_layers_stay_apart(layer, forbidden):
    files = list((Path(pg_anon.__file__).parent / layer).rglob("*.py"))
    assert files
    assert [file.name for file in files if re.search(rf"(from|import) ({forbidden})\b", file.read_text())] == []
