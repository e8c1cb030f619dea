"""Reading case files, and choosing among their cases."""

import csv
import io
import math
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from docc.tools.cases import cells
from docc.tools.cases.casefile import read_cases
from docc.tools.cases.inputs import generator, random_array
from docc.tools.cases.table import FileError
from docc.tools.precision import Tolerance
from support.case_runs import case

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = (SAMPLES / "cases-version-1.csv").read_text("utf-8")
ROWS = list(csv.reader(io.StringIO(SAMPLE)))


def contents(path):
    return [{**vars(case), "path": None, "row": None} for case in read_cases(path).cases]


def joined(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def test_the_sample_of_version_1():
    first, second, third = read_cases(SAMPLES / "cases-version-1.csv").cases
    assert (first.name, first.op_name, first.golden_api) == ("größe", "kernels:add", "numpy:add")
    assert (first.shapes, first.dtypes) == (((2, 3), (3,)), ("float32", "float32"))
    assert first.ranges == ((0, 1, math.inf), None)
    assert (first.tolerances, first.priority) == ((Tolerance(rtol=0.001, ptol=0, atol=1e-6),), 2)
    assert (second.name, second.attributes) == ("scale_2", {"factor": 2.5, "axis": None})
    assert (second.shapes, second.dtypes) == (((), None), ("int8", None))
    assert (third.name, third.is_enabled) == ("unfinished", False)


SAVED = {
    "byte-order mark": SAMPLE.encode("utf-8-sig"),
    "CRLF": joined(lineterminator="\r\n").encode(),
    "CR": joined(lineterminator="\r").encode(),
    "UTF-16 with tabs": joined(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": SAMPLE.encode("utf-16-be"),
    "Windows' code page": SAMPLE.encode("cp1252"),
    "decomposed accents": SAMPLE.replace("ö", "o\u0308").encode(),
    "semicolons": ("sep=;\n" + joined(delimiter=";").replace("1e-6", "1,00E-06")).encode(),
    "all quoted": joined(quoting=csv.QUOTE_ALL).encode(),
    "capitals": joined([[t.upper().replace("_", " ") for t in ROWS[0]], *ROWS[1:]]).encode(),
    "another order": joined([row[::-1] for row in ROWS]).encode(),
    "blank rows": SAMPLE.replace("\n", "\n\n,,, ,\n").encode(),
    "a title": f'Cases; "nightly, by op_name\n\n{SAMPLE}'.encode(),
    "comments": SAMPLE.replace("\n", "\n# a note, with a comma\n").encode(),
    "the header again": joined([*ROWS[:2], ROWS[0], *ROWS[2:]]).encode(),
    "a margin": joined([["", *row, ""] for row in ROWS]).encode(),
    "spaces": joined([[f" {cell} " for cell in row] for row in ROWS]).encode(),
    "curly quotes": re.sub(r"'(\w+)'", r"‘\1’", SAMPLE).encode(),
    "a code fence": f"```csv\n{SAMPLE}```\n".encode(),
    "a NUL": SAMPLE.replace("größe", "größe\0").encode(),
    "notes twice": joined([[*r, *["Remarks", "Owner"] * 2] for r in ROWS]).encode(),
    "no version": joined([row[:-1] for row in ROWS]).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    (tmp_path / "saved.csv").write_bytes(SAVED[form])
    assert contents(tmp_path / "saved.csv") == contents(SAMPLES / "cases-version-1.csv")


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (cells.shapes, "((2), (3))", ((2,), (3,))),
        (cells.shapes, "(2, 3)", ((2, 3),)),
        (cells.shapes, "[[2, 3], [4]]", ((2, 3), (4,))),
        (cells.shapes, "1024", ((1024,),)),
        (cells.shapes, "(16,384)", ((16, 384),)),
        (cells.ranges, "(0,1), (2, 3)", ((0, 1), (2, 3))),
        (cells.attributes, "{'text': '1,000'}", {"text": "1,000"}),
        (cells.dtypes, "fp16, np.int8", ("float16", "int8")),
        (cells.ranges, "(-1, 1)", ((-1, 1),)),
        (cells.attributes, '{"on": true, "at": -inf}', {"on": True, "at": -math.inf}),
        (cells.whole_number, "2,00E+00", 2),
        (cells.truth, "FALSE", False),
    ],
)
def test_spellings(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize(
    ("column", "text", "problem"),
    [
        ("op_name", "add", "module:function"),
        ("op_name", "", "empty"),
        ("input_shapes", "((2, -3),)", "not a shape"),
        ("input_shapes", "((2", "double quotes"),
        ("input_shapes", "(" * 500, "not a Python literal"),
        ("input_shapes", "16,384", "a comma within a number"),
        ("input_shapes", "((10,000,), (1,))", "a comma within a number"),
        ("input_data_ranges", "(0,1,000)", "a comma within a number"),
        ("input_data_ranges", "(0,5, 1,5)", "a comma within a number"),
        ("attributes", "{'sizes': [1,000]}", "a comma within a number"),
        ("input_dtypes", "flaot32", "'float32'"),
        ("input_dtypes", "int8, int8, int8", "3 items for 2 inputs"),
        ("input_data_ranges", "(2, 1)", "the lower first"),
        ("input_data_ranges", "(0, 1e60)", "does not fit float32"),
        ("precision_tolerances", "(0.1, 1)", "ptol must be at least 0 and below 1"),
        ("attributes", "[1]", "not a dict"),
        ("attributes", "{'a': open('evaluated', 'w')}", "not a Python literal"),
        ("priority", "1,000", "not a whole number"),
        ("is_enabled", "perhaps", "neither True nor False"),
        ("testcase_name", "good", "also the name in row 2"),
        ("format_version", "2", "reads version 1, not 2"),
    ],
)
def test_an_error_names_row_and_column(runs, column, text, problem):
    runs.write(case("good"), {**case("bad"), column: text})
    printed = runs.command("kernel", "-i", "cases.csv", status=2)
    assert printed.startswith(f"docc kernel: cases.csv, row 3, column {column}: ")
    assert problem in printed
    assert not Path("evaluated").exists()


HEADER = b"op_name,input_shapes,input_dtypes"


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "has no header"),
        (b"PK\x03\x04", "is a workbook"),
        (HEADER, "has no cases"),
        (b"op_name,input_shapes\nm:f,3", "has no column input_dtypes"),
        (HEADER + b",atributes\nm:f,3,int8,", "Did you mean 'attributes'"),
        (HEADER + b",OP NAME\nm:f,3,int8,m:g", "op_name stands twice"),
        (HEADER + b"\nm:f,(3, 4),int8", "row 2, column 4: the row has more cells"),
        (HEADER + b',remark\nm:f,3,int8,"open\nm:g,3,int8,\n', "row 2: a quote is not closed"),
        (HEADER + b"\nf,3,int8\nm:f,x,int8", "row 2, column op_name.*\n.*row 3, column input_sh"),
    ],
)
def test_a_wrong_file(tmp_path, data, problem):
    (tmp_path / "cases.csv").write_bytes(data)
    with pytest.raises(FileError, match=problem):
        read_cases(tmp_path / "cases.csv")


@pytest.fixture
def listed(runs):
    functions = "add", "add", "subtract", "add", "subtract"
    runs.write(*(case(f"c{n}", f, priority=n) for n, f in enumerate(functions, 1)), case("#c6"))

    def names(*words):
        printed = runs.command("list", "-i", "cases.csv", *words)
        return "".join(re.findall(r"^ +\d  c(\d)", printed, re.M))

    return names


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("", "12345"),
        ("-t c4,c2", "24"),
        ("--testcase c[12] -t c5", "125"),
        ("--ti 1,3-5", "1345"),
        ("--op subtract", "35"),
        ("--operator kernels:add --testcase-index 2-9", "24"),
        ("--no-op add", "35"),
        ("--priority 2-3", "23"),
    ],
)
def test_selection(listed, words, numbers):
    assert listed(*words.split()) == numbers


def test_a_count_is_drawn_by_the_seed(listed):
    drawn = [listed("--tc", "2", "--seed", seed) for seed in (0, 0, 1, 2, 3)]
    assert {len(numbers) for numbers in drawn} == {2}
    assert drawn[0] == drawn[1] and len(set(drawn)) > 1


def test_a_case_that_is_commented_out_shows_as_disabled(listed, runs):
    listed()
    assert runs.printed.endswith("(disabled)\n5 cases, 1 disabled\n")


def test_rerun_from_the_sample_of_version_1(listed):
    assert listed("--rerun", SAMPLES / "results-version-1.csv") == "245"


def test_rerun_says_how_many_cases_have_no_result(listed, runs):
    Path("cut.csv").write_text("testcase_name,status\nc1,PASS\nc2,FAIL\n")
    assert listed("--rerun", "cut.csv") == "2"
    assert "cut.csv has no result for 3 of the cases" in runs.printed


@pytest.mark.parametrize(
    "words",
    ["-t c9", "--no-op ad", "--ti 0", "--ti 7", "--ti 3-1", "--priority 9", "--rerun cases.csv"],
)
def test_a_selection_of_nothing_is_a_wrong_call(listed, runs, words):
    assert "docc list: " in runs.command("list", "-i", "cases.csv", *words.split(), status=2)


def test_names_survive_an_ascii_terminal(project):
    words = sys.executable, "-m", "docc", "list", "-i", str(SAMPLES / "cases-version-1.csv")
    assert r"gr\xf6\xdfe" in project.run(*words, PYTHONIOENCODING="ascii").stdout


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
@pytest.mark.parametrize(
    ("dtype", "limits", "low", "high"),
    [
        ("float16", None, -2, 2),
        ("float64", (-1e308, 1e308), -1e308, 1e308),
        ("uint8", None, 0, 2),
        ("bool", None, 0, 1),
        ("int64", (-9.5, 20), -9, 20),
    ],
)
def test_inputs_fill_their_range(dtype, limits, low, high, distribution):
    made = random_array(generator(0, "a"), (5000,), dtype, limits, distribution)
    assert made.dtype == dtype
    share = (made / 2.0 - low / 2) / (high / 2 - low / 2)
    assert 0 <= share.min() < 0.1 and 0.9 < share.max() <= 1
    if made.dtype.kind == "f":
        assert share.std() == pytest.approx({"uniform": 0.289, "normal": 0.167}[distribution], 0.05)


def test_further_numbers_of_a_range_appear():
    made = random_array(generator(0, "a"), (4, 5), "float32", (0, 1, 7, math.nan), "uniform")
    assert (np.sum(made == 7), np.isnan(made).sum()) == (1, 1)
