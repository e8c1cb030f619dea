"""A damaged or hostile SDFG file is refused by field, or else is safe to print and compile."""

import json
import os
import random
import re

import numpy as np
import pytest

import docc
from docc import targets
from docc.codegen import generate
from docc.options import Options
from docc.pipeline import Driver
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.serialize import FormatError
from docc.sdfg.traverse import walk
from support.agreement import define
from support.hostile import HOSTILE, MARK, code_outside_text

PROGRAM = """
def depth(a, k):
    return (a[1:], k) if k <= 0 else depth(a, k - 1)

def varied(a, u, z, steps):
    v = u.copy()
    for _ in range(steps):
        v[1:] = u[:-1] * 0.5
        if v.max() < -np.inf:
            break
        u, v = v, u
    if steps > 9:
        raise ValueError(f"{steps} steps")
    return a @ a, np.sort(u[u > 0]), depth(v, steps % 4), (z * 1j, "text", None)
"""
FIELD = re.compile(r"(not JSON|format|format_version|files|arrays|expressions|sdfg)\b.*?: ")


def stages_of(function, *arguments):
    stages = {}
    driver = Driver(docc.program(function).to_sdfg(*arguments), Options())
    driver.run(targets.find("openmp").stages(), stages.__setitem__)
    return stages


@pytest.fixture(scope="module")
def texts():
    stages = stages_of(define(PROGRAM, "varied"), np.ones((3, 3)), np.ones(4), 2j, 2)
    return [stages[name].to_json() for name in ("py0.parsed", "py5.post_sched")]


def places(data, path=""):
    """Each value in a JSON document: its path, its holder and its key there."""
    for key in range(len(data)) if isinstance(data, list) else data:
        where = f"{path}[{key}]" if isinstance(data, list) else f"{path}.{key}".lstrip(".")
        yield where, data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key], where)


def print_every_form(sdfg):
    """The C++ for it, once its other forms have been made."""
    assert StructuredSDFG.from_json(sdfg.to_json()) == sdfg
    assert all(line.isprintable() for line in str(sdfg).split("\n"))
    assert sdfg.to_dot().encode()
    nodes = (node for part in (sdfg, *sdfg.procedures) for node in walk(part.body))
    if any(isinstance(node, n.Elementwise | n.Reduce | n.Nonzero) for node in nodes):
        return ""
    sources = generate(sdfg, "stem", "symbol", line_directives=True)
    return (sources.header + sources.code).encode().decode()


@pytest.mark.parametrize(
    ("kind", "field", "value", "problem"),
    [
        ("Op", "name", 'sqrt(0); system("id"); docc::sqrt', "is not the name of an operation"),
        ("Op", "name", "../../etc/passwd::x", "is not the name of an operation"),
        ("Op", "name", "sqrt\n", "is not the name of an operation"),
        ("Op", "args", [], "does not take 0 operands"),
        ("Assign", "combine", "add(); abort", "is not an operation on two values"),
        ("Pack", "form", "TUPLE, 0); abort(", "expected one of tuple, list, call"),
        ("Const", "value", "0; abort()", "is not a"),
        ("Affine", "offset", "1", "expected int, found '1'"),
        ("Affine", "offset", True, "expected int, found True"),
        ("Var", "range", [0], "the two bounds"),
        ("Var", "colour", "red", "Var has no such field"),
        ("Load", "args", [], "expected the types"),
        ("Load", "array", "@9999", "expected Array, found '@9999'"),
        ("Load", "type", "int8", "found int8"),
        ("Array", "order", [0, 0], "axes once"),
        ("Array", "type", "float128", "expected ScalarType"),
        ("Parameter", "strides", [], "one for each of the 2 axes"),
        ("Allocate", "shape", [10**6], None),
        ("Loop", "position", "-1:2:3", "expected Position"),
        ("Loop", "body", {}, "expected list, found an object"),
        ("Loop", "kind", "Node", "cannot stand here"),
        ("Literal", "text", "{", "does not hold JSON"),
    ],
)
def test_the_error_names_the_field(texts, kind, field, value, problem):
    document = json.loads(texts[1])
    path, record = next(
        (where, holder[key])
        for where, holder, key in places(document)
        if isinstance(holder[key], dict) and holder[key].get("kind") == kind
    )
    record[field] = value
    with pytest.raises(FormatError, match=problem) as raised:
        StructuredSDFG.from_json(json.dumps(document))
    assert str(raised.value).startswith(f"{path}.{field}")


def test_a_broken_rule_between_nodes_names_the_node(texts):
    document = json.loads(texts[1])
    document["sdfg"]["body"].insert(1, {"kind": "Exit", "label": "nowhere"})
    with pytest.raises(FormatError, match=r"^sdfg.body\[1\]: the exit is outside its block"):
        StructuredSDFG.from_json(json.dumps(document))
    document = json.loads(texts[1])
    document["sdfg"]["procedures"][0]["name"] = "another"
    with pytest.raises(FormatError, match=r"^sdfg.*\.function: there is no procedure"):
        StructuredSDFG.from_json(json.dumps(document))


def test_an_array_may_be_cleared_before_it_has_a_value():
    for sdfg in stages_of(lambda m: sum(m, 1), np.ones((2, 2))).values():
        assert StructuredSDFG.from_json(sdfg.to_json()) == sdfg


def minimal(expressions, body):
    sdfg = {"kind": "StructuredSDFG", "name": "f", "parameters": [], "body": body}
    head = {"format": "docc-sdfg", "format_version": 1, "files": [], "arrays": []}
    return json.dumps({**head, "expressions": expressions, "sdfg": sdfg})


@pytest.mark.parametrize(("type", "value"), [("int8", "128"), ("float32", "0.1"), ("bool", "2")])
def test_a_constant_must_fit_its_type(type, value):
    with pytest.raises(FormatError, match=rf"expressions\[0\].value: '{value}' is not a {type}"):
        StructuredSDFG.from_json(minimal([{"kind": "Const", "type": type, "value": value}], []))


def test_a_short_file_cannot_stand_for_endless_text():
    rows = [{"kind": "Const", "type": "float", "value": "1.0"}]
    rows += [{"kind": "Op", "type": "float", "name": "add", "args": [i, i]} for i in range(60)]
    with pytest.raises(FormatError, match=r"expressions\[17\].args: more than 200000"):
        StructuredSDFG.from_json(minimal(rows, []))
    with pytest.raises(FormatError, match=r"sdfg.body\[38\].value: more than 5000000"):
        StructuredSDFG.from_json(minimal(rows[:17], [{"kind": "Return", "value": 16}] * 100))


def test_deep_nesting_is_refused():
    rows = [{"kind": "Const", "type": "float", "value": "1.0"}]
    rows += [{"kind": "Op", "type": "float", "name": "sin", "args": [i]} for i in range(20_000)]
    with pytest.raises(FormatError, match=r"expressions\[\d+\].args: nested more than"):
        StructuredSDFG.from_json(minimal(rows, []))
    for count in (5000, 10**6):
        nested = '{"kind": "While", "body": [' * count + "]}" * count
        with pytest.raises(FormatError, match=r"nested|not JSON"):
            StructuredSDFG.from_json(minimal([], ["here"]).replace('"here"', nested))


@pytest.mark.parametrize("text", [b"", b"\xff\xfe\x00", "[]", "null", '{"format": "docc-sdfg"}'])
def test_other_files_are_refused(text):
    with pytest.raises(FormatError, match=FIELD):
        StructuredSDFG.from_json(text)


def test_a_source_file_that_never_ends_is_not_read(texts, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    document = json.loads(texts[1])
    document["files"] = [str(tmp_path / "pipe")] * len(document["files"])
    assert "pipe" in print_every_form(StructuredSDFG.from_json(json.dumps(document)))


def test_every_name_and_text_in_a_file_stays_text(texts, tmp_path):
    document = json.loads(texts[1])
    document["files"] = [HOSTILE] * len(document["files"])
    for _, holder, key in places(document):
        is_free_text = key in ("name", "label", "message", "exception", "function")
        if is_free_text and holder["kind"] != "Op":
            holder[key] += HOSTILE
    sdfg = StructuredSDFG.from_json(json.dumps(document))
    code = print_every_form(sdfg)
    assert MARK in code and MARK not in code_outside_text(code)

    target, sources = targets.find("openmp"), generate(sdfg, "f", "f", line_directives=True)
    (tmp_path / "f.h").write_text(sources.header, encoding="utf-8")
    (tmp_path / "f.cpp").write_text(sources.code, encoding="utf-8")
    target.build(tmp_path / "f.cpp", tmp_path / "libf.so", Options(debug_build=True))
    assert (tmp_path / "libf.so").exists()


def mutated(text, rng):
    if rng.random() < 0.05:
        start = rng.randrange(len(text))
        return text[:start] + text[start + rng.choice([1, 7, len(text)]) :]
    document = json.loads(text)
    found = [(holder, key) for _, holder, key in places(document)]
    holder, key = rng.choice(found)
    old = holder[key]
    if rng.random() < 0.15:
        del holder[key]
    elif rng.random() < 0.2:
        holder[key] = rng.choice([None, True, -1, 2**70, 0.5, "", HOSTILE, [], {}, [old], [0] * 40])
    else:  # What stands in a like place gets past the syntax, to the rules.
        alike = [h[k] for h, k in found if type(h[k]) is type(old) and type(k) is type(key)]
        other = rng.choice([h[k] for h, k in found if k == key] * 20 + alike[:50])
        holder[key] = json.loads(json.dumps(other))
    return json.dumps(document)


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 120), *(pytest.param(s, 500, marks=pytest.mark.slow) for s in (1, 2))]
)
def test_fuzzed_files_are_refused_by_field_or_can_be_printed(texts, seed, count):
    rng, loaded = random.Random(seed), 0
    for _ in range(count):
        text = mutated(rng.choice(texts), rng)
        try:
            sdfg = StructuredSDFG.from_json(text)
        except FormatError as error:
            assert FIELD.match(str(error)) and str(error).isprintable()
            continue
        loaded += 1
        if sdfg.to_json() not in texts:
            assert MARK not in code_outside_text(print_every_form(sdfg))
    assert count // 10 < loaded < count - count // 10
