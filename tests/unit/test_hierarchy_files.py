import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.errors import UsageError
from pg_anon.hierarchy.files import UNLISTED, read_tree, tree_csv
from pg_anon.hierarchy.kinds import Tree

CLEAN = "Lyon;France;*\nParis;France;*\nKöln;Germany;*\n"
CITIES = Tree([("Lyon", "France"), ("Paris", "France"), ("Köln", "Germany")])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "hierarchy.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tree(path, **options)

    return read


SAVED_FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace(";", ","),
    "tabs": CLEAN.replace(";", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n ; ;\n"),
    "spaces": CLEAN.replace(";", " ;\u00a0 "),
    "spaces around quotes": '"Lyon" , "France" , "*"\n "Paris" , "France" , "*" \n"Köln","Germany","*"',
    "header": "city;country;world\n" + CLEAN,
    "no root": CLEAN.replace(";*", ""),
    "headings and no root": "Level 0;Level 1\n" + CLEAN.replace(";*", ""),
    "named root": CLEAN.replace("*", "Europe"),
    "header and named root": "city;country;world\n" + CLEAN.replace("*", "Any"),
    "empty margins": "".join(f";{line};;\n" for line in CLEAN.splitlines()),
    "excel hint": "sep=;\r\n" + CLEAN,
    "repeated rows": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_tree(read, form):
    assert read(SAVED_FORMS[form]) == CITIES


def test_leaves_are_kept_as_typed(read):
    leaves = ["NA", "null", "007", "1.50", "'tis", "'a'", "#1", "*"]
    assert read("".join(f"{leaf},*\n" for leaf in leaves)).paths == [(leaf,) for leaf in leaves]


@pytest.mark.parametrize("short_row", ["c;*", "c;;;*", "c;*;;", "c;*;*;*"])
def test_rows_of_different_lengths_make_an_uneven_tree(read, short_row):
    assert read(f"a;A;X;*\nb;X;X;*\n{short_row}\n").paths == [("a", "A", "X"), ("b", "X", "X"), ("c",)]


def test_one_label_may_stand_under_two_parents(read):
    assert read("a;Other;X;*\nb;Other;Y;*").paths == [("a", "Other", "X"), ("b", "Other", "Y")]


def test_another_delimiter_inside_labels_is_text(read):
    assert read("1;[0, 5);*\n7;[5, 10);*").paths == [("1", "[0, 5)"), ("7", "[5, 10)")]
    assert read("Korea, South;Asia\nJapan;Asia\nPeru;America").paths[0] == ("Korea, South", "Asia")


def test_a_first_row_that_could_be_either_needs_a_flag(read):
    text = "cat;animal\nrose;plant\noak;plant\nyeast;fungus"
    with pytest.raises(UsageError, match=r"line 1.*--header.*--no-header"):
        read(text)
    assert read(text, header=False).paths[0] == ("cat", "animal")
    assert read(text, header=True).paths[0] == ("rose", "plant")


def test_a_delimiter_that_could_be_either_needs_a_flag(read):
    text = "1,5\tlow\n2,5\tlow\n9,5\thigh"
    with pytest.raises(UsageError, match=r"comma or the tab.*--delimiter"):
        read(text)
    assert read(text, delimiter="tab").paths[0] == ("1,5", "low")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nLyon;Germany;*", '"Lyon" has two parents, on line 1 and line 5'),
        (CLEAN + "Total;3", "Line 4 does not end in the root"),
        (CLEAN.replace("*", "*;checked"), "Line 1 goes on after the root"),
        ("value,level 1,root", "lists no values"),
        (CLEAN + ";Spain;*", "Line 4 has no value"),
        (CLEAN + '"Rome;Italy;*\nBari;Italy;*', "Line 4 has a quote"),
        (CLEAN + f"{UNLISTED};*", "Line 4 must give"),
        ("Lyon;France\nParis;France;*\nNice;France;*", "line 1"),
        ("Cities\ncity;country;all\n" + CLEAN, "line 1"),
        ("\n\n", "lists no values"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("a;*".encode("utf-16-le"), "not UTF-8"),
        ("a;" + "x;" * 40 + "*", "deeper than"),
    ],
)
def test_a_faulty_file_is_refused(read, content, message):
    with pytest.raises(UsageError, match=rf"hierarchy\.csv.*{message}"):
        read(content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        read_tree(tmp_path / "none.csv")


labels = st.text("a1 ,;|\t\r\n\"'*=-é\\", max_size=4) | st.sampled_from([UNLISTED, "root", "value", "level 1", "sep=;"])
paths = st.lists(labels, min_size=1, max_size=4).map(tuple)


@given(st.builds(Tree, st.lists(paths, min_size=1, max_size=6, unique_by=lambda path: path[0]), st.none() | labels))
def test_an_exported_tree_imports_the_same(read, tree):
    assert read(tree_csv(tree)) == tree


def test_an_export_holds_no_formula():
    rows = list(csv.reader(io.StringIO(tree_csv(Tree([("=1+1", "@x"), ("-5", "+a")])))))
    assert rows[1:] == [["'=1+1'", "'@x'", "*"], ["-5", "'+a'", "*"]]
