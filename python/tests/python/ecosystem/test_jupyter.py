"""An SDFG draws itself in a notebook."""

from xml.etree import ElementTree

import pytest

import docc

CELLS = [
    "import numpy as np, docc\ndef helper(x):\n    return 2 * x",
    "@docc.program\ndef shifted(x):\n    return helper(x) + 1",
    "shifted(np.arange(3)).tolist()",
    "shifted.last_sdfg",
    "import cloudpickle\nwith open('sent', 'wb') as file:\n    cloudpickle.dump(shifted, file)",
]


@pytest.mark.slow
def test_in_a_real_kernel(project, extra):
    extra("ipykernel")
    manager = extra("jupyter_client").KernelManager(
        transport="ipc",
        ip=str(project.folder / "k"),
        connection_file=str(project.folder / "k.json"),
    )
    environment = project.environment(IPYTHONDIR=str(project.folder / "ipython"))
    manager.start_kernel(cwd=project.folder, env=environment)
    client, shown = manager.client(), []

    def keep(message):
        if message["msg_type"] == "execute_result":
            shown.append(message["content"]["data"])

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for cell in CELLS:
            reply = client.execute_interactive(cell, output_hook=keep, timeout=120)["content"]
            assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert shown[0] == {"text/plain": "[1, 3, 5]"}
    drawing = ElementTree.fromstring(shown[1]["image/svg+xml"])
    assert drawing.tag.endswith("svg") and "end map" in drawing.itertext()
    assert shown[1]["text/plain"].startswith("sdfg shifted(")

    worker = "import pickle\nassert pickle.load(open('sent', 'rb'))(1.5) == 4"
    project.run(project.write("worker.py", worker))


def test_without_graphviz_it_shows_its_text(monkeypatch):
    sdfg = docc.program(lambda x: x + 1).to_sdfg(1.0)
    assert sdfg._repr_mimebundle_()["image/svg+xml"].startswith("<svg")
    monkeypatch.setenv("PATH", "")
    (text,) = sdfg._repr_mimebundle_().values()
    assert text.startswith(str(sdfg)) and text.endswith("install Graphviz")
