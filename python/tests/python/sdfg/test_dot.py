import json
import shutil
import subprocess

import numpy as np
import pytest

import docc

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def laid_out(text):
    """The shape and label of each node, and the ends and label of each edge that shows."""
    done = subprocess.run(
        ["dot", "-Tjson0"], input=text, text=True, capture_output=True, check=True
    )
    assert not done.stderr
    graph = json.loads(done.stdout)

    def label(thing):
        return thing.get("label", "").replace("\\n", " ").strip()

    labels = [label(thing) for thing in graph["objects"]]
    nodes = [(thing.get("shape", "cluster"), label(thing)) for thing in graph["objects"]]
    edges = [e for e in graph["edges"] if e.get("style") != "invis"]
    return nodes, [(labels[e["tail"]], label(e), labels[e["head"]]) for e in edges]


def test_data_flows_through_the_map_to_the_tasklet():
    @docc.program
    def waxpby(alpha, x, beta, y, w):
        w[:] = alpha * x + beta * y

    waxpby.compile(2.0, np.ones(8), 3.0, np.ones(8), np.ones(8))
    nodes, edges = laid_out(waxpby.last_sdfg.to_dot())
    named = dict(nodes)
    entry, tasklet = named["trapezium"], named["octagon"]
    index = entry.split()[1]
    assert named["cluster"].startswith("state 0, line ")
    assert entry.endswith("[threads, simd, may stream]")
    assert {text for shape, text in nodes if shape == "ellipse"} == {"alpha", "beta", *"xyw"}
    assert {
        ("x", "x[...]", entry),
        (entry, f"x[{index}]", tasklet),
        (entry, "alpha", tasklet),
        (tasklet, f"w[{index}]", "end map"),
        ("end map", "w[...]", "w"),
    } <= set(edges)


def test_every_stage_of_loops_and_branches_is_drawn(tmp_path):
    @docc.program(debug_dump=True)
    def relax(u, steps, tolerance):
        v = u.copy()
        for _ in range(steps):
            v[1:-1] = 0.5 * (u[:-2] + u[2:])
            if np.abs(v - u).max() < tolerance:
                break
            u, v = v, u
        while tolerance < 1:
            tolerance *= 2
        return np.sort(u[u > tolerance]), 'a "<b>" \\'

    relax.compile(np.ones(8), 3, 0.1, output_folder=tmp_path)
    files = list(tmp_path.glob("*.dot"))
    assert len(files) == 7
    for file in files:
        nodes, edges = laid_out(file.read_text())
        assert {"hexagon", "ellipse", "cluster"} <= dict(nodes).keys()
        assert {"true", "false"} <= {label for _, label, _ in edges}
        assert any(tail == "next" and head.endswith("range(0, steps)") for tail, _, head in edges)
        assert ("next", "", "repeat") in edges
