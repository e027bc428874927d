import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.errors import UsageError
from pg_anon.hierarchy.files import read_tree, tree_csv
from pg_anon.hierarchy.kinds import UNLISTED, Tree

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
    "pandas index": ",city,country,root\n0,Lyon,France,*\n1,Paris,France,*\n7,Köln,Germany,*",
    "pandas index and no names": ",0,1\n0,Lyon,France\n1,Paris,France\n2,Köln,Germany",
    "an empty column": CLEAN.replace(";", ";;"),
    "repeated rows": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_tree(read, form):
    assert read(SAVED_FORMS[form]) == CITIES


def test_leaves_are_kept_as_typed(read):
    leaves = ["NA", "null", "007", "1.50", "'tis", "'a'", "#1", "*"]
    assert read("".join(f"{leaf},*\n" for leaf in leaves)).paths == [(leaf,) for leaf in leaves]


@pytest.mark.parametrize("short_row", ["c;*", "c;*;;", "c;*;*;*"])
def test_rows_of_different_lengths_make_an_uneven_tree(read, short_row):
    assert read(f"a;A;X;*\nb;X;X;*\n{short_row}\n").paths == [("a", "A", "X"), ("b", "X", "X"), ("c",)]


def test_one_label_may_stand_under_two_parents(read):
    assert read("a;Other;X;*\nb;Other;Y;*").paths == [("a", "Other", "X"), ("b", "Other", "Y")]


def test_another_delimiter_inside_labels_is_text(read):
    assert read("1;[0, 5);*\n7;[5, 10);*").paths == [("1", "[0, 5)"), ("7", "[5, 10)")]
    assert read("Korea, South;Asia\nJapan;Asia\nPeru;America").paths[0] == ("Korea, South", "Asia")


def test_intervals_as_arx_writes_them(read):
    assert read("1;[0, 5[\n4;[0, 5[\n7;[5, 10[").paths == [("1", "[0, 5["), ("4", "[0, 5["), ("7", "[5, 10[")]
    assert read("a;{a, b}\nb;{a, b}\nc;{c, d}").paths[0] == ("a", "{a, b}")


def test_child_and_parent_pairs_make_one_tree(read):
    pairs = "Lyon,France\nParis,France\nFrance,Europe\nLima,America\nEurope,\n"
    with pytest.raises(UsageError, match=r'"France" is a group on line 1 and a value on line 3.*child,parent'):
        read(pairs)
    assert {("Lyon", "France", "Europe"), ("Lima", "America")} < set(read("child,parent\n" + pairs).paths)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_when_named(read, encoding):
    with pytest.raises(UsageError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == CITIES


@pytest.mark.parametrize("encoding", ["latin-99", "hex"])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(UsageError, match="no text encoding"):
        read(CLEAN, encoding=encoding)


@pytest.mark.parametrize("header", [None, True, False])
@pytest.mark.parametrize("root", [";*", ""])
@pytest.mark.parametrize("title", ["Cities", "Cities;;"])
def test_no_flag_turns_a_title_or_its_header_into_a_value(read, title, root, header):
    with pytest.raises(UsageError, match=r"[lL]ine 1\b"):
        read(f"{title}\ncity;country\n" + CLEAN.replace(";*", root), header=header)


@pytest.mark.parametrize("header", [None, True, False])
@pytest.mark.parametrize(
    "content",
    [
        "distinct\nname job\ntype string\nheight 3\n\nany has manual office\n\nmanual has smith baker\n",
        "range\nname age\ntype int\nheight 2\n\n0,90 has 0,45 45,90\n",
        '{"France": ["Lyon", "Paris"],\n"Germany": ["Köln", "Bonn"]}',
        "France\n  Lyon\n  Paris\n",
    ],
)
def test_another_tools_layout_is_refused(read, content, header):
    with pytest.raises(UsageError):
        read(content, header=header)


def test_an_export_may_leave_cells_empty(read):
    assert read("value,level 1,root\na,A,*\nb,,*").paths == [("a", "A"), ("b",)]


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
        ("Paris,France,*\nLyon,,*", 'Line 2 leaves a group of "Lyon" empty, as merged cells do'),
        ("Paris,France\nNice,France\nLyon,\nBonn,Germany", "Line 3 leaves a group"),
        ("Paris,France,Europe,*\nBonn,Germany,,*", "Line 2 leaves a group"),
        (CLEAN.replace(";*", "") + "Total;3", "Line 4.*looks like a total"),
        (CLEAN + "Total;3;*", "Line 4.*looks like a total"),
        (CLEAN.replace(";*", "") + "Source: an atlas", "Line 4.*a title or a note"),
        ("1,[0, 5[,*\n7,[5, 10[,*", "line 1, a comma seems to cut a label"),
        (CLEAN + "Nice;france;*", 'Line 1 has the group "France", and line 4 has "france"'),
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
