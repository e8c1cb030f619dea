"""A case's data in files: dumps, and what one machine prepares for another."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from docc.tools.cases.outputs import Arrays, Golden
from docc.tools.cases.settings import folder_name, portable
from docc.tools.cases.status import CaseError
from docc.tools.cases.subjects import Subject
from docc.tools.comparison import Array

FORMAT = "docc-case-data"
FORMAT_VERSION = 1
INDEX = "data.json"
#: Keys of a case that an index may lack, and the arrays that depend on each.
_NEEDED_FOR = {"input_data_ranges": "in", "golden_api": "golden"}


class Data(NamedTuple):
    inputs: Arrays | None = None
    outputs: Arrays | None = None
    golden: Golden | None = None

    def by_role(self) -> dict[str, Arrays]:
        roles = {"in": self.inputs, "out": self.outputs}
        if self.golden:
            roles |= {"golden": self.golden.outputs, "plain": self.golden.plain or None}
        return {role: arrays for role, arrays in roles.items() if arrays is not None}


def show(data: Data) -> None:
    for role, arrays in data.by_role().items():
        for name, array in arrays.items():
            print(f"{role} {name}: {array.dtype}{list(array.shape)}\n{array}")


def save(folder: Path, subject: Subject, data: Data, form: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _remove_earlier(folder)
    listed: dict[str, list[dict[str, Any]]] = {}
    for role, arrays in data.by_role().items():
        listed[role] = []
        for place, (name, array) in enumerate(arrays.items()):
            suffix = "npy" if form == "pt" and array.dtype.kind in "SU" else form
            file = f"{role}_{place}_{portable(name)}.{suffix}"
            _write(folder / file, array)
            entry = {"name": name, "dtype": array.dtype.str, "shape": array.shape, "file": file}
            listed[role].append(entry)
    index = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "testcase_name": subject.name,
        "case": subject.identity,
        "same_dtypes": not data.golden or data.golden.same_dtypes,
        "arrays": listed,
    }
    # It comes last, so that a run that is cut short leaves nothing that could be replayed.
    (folder / INDEX).write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")


def _remove_earlier(folder: Path) -> None:
    if not (folder / INDEX).exists():
        return
    try:
        arrays = _index(folder)["arrays"].values()
        files = [_file(folder, entry) for entries in arrays for entry in entries]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CaseError(f"{folder / INDEX} is in the way of a dump: {error}") from None
    for file in (folder / INDEX, *files):
        file.unlink(missing_ok=True)


def _write(path: Path, array: Array) -> None:
    if path.suffix == ".bin":
        array.tofile(path)
    elif path.suffix == ".npy":
        np.save(path, array, allow_pickle=False)
    else:
        torch = import_torch()
        torch.save(torch.from_numpy(array.copy()), path)


def import_torch() -> Any:
    try:
        return sys.modules.get("torch") or __import__("torch")
    except ImportError as error:
        raise CaseError(f"this needs PyTorch (pip install torch): {error}") from None


def _index(folder: Path) -> dict[str, Any]:
    index: dict[str, Any] = json.loads((folder / INDEX).read_bytes())
    if index["format"] != FORMAT:
        raise ValueError("it is not docc's")
    if (version := index["format_version"]) != FORMAT_VERSION:
        raise ValueError(f"it has version {version}, and this docc reads {FORMAT_VERSION}")
    return index


def _file(folder: Path, entry: Mapping[str, Any]) -> Path:
    name: str = entry["file"]
    if Path(name).name != name:
        raise ValueError(f"{name!r} is outside the folder")
    return folder / name


def _read(folder: Path, entry: Mapping[str, Any]) -> Array:
    path, dtype, shape = _file(folder, entry), np.dtype(entry["dtype"]), tuple(entry["shape"])
    if path.suffix == ".bin":
        if (size := path.stat().st_size) != (wanted := math.prod(shape) * dtype.itemsize):
            raise ValueError(f"{path.name} has {size} bytes, not {wanted}")
        array = np.fromfile(path, dtype).reshape(shape)
    elif path.suffix == ".npy":
        array = np.load(path, allow_pickle=False)
    else:
        array = import_torch().load(path, map_location="cpu", weights_only=True).numpy()
    if (array.dtype, array.shape) != (dtype, shape):
        raise ValueError(f"{path.name} holds {array.dtype}{array.shape}, not {dtype}{shape}")
    return np.array(array, dtype.newbyteorder("="))


def load(roots: Sequence[Path], subject: Subject) -> Data:
    """What was prepared for this case, from the first of the folders that has it."""
    folders = [root / folder_name(subject.name) for root in roots]
    if not (folder := next((folder for folder in folders if (folder / INDEX).exists()), None)):
        raise CaseError(f"no data was prepared for it in {', '.join(map(str, roots))}")
    try:
        index = _index(folder)
        for key, value in (subject.identity or {}).items():
            role = _NEEDED_FOR.get(key)
            if role and not (key in index["case"] and role in index["arrays"]):
                continue
            if index["case"][key] != value:
                raise ValueError(f"it was prepared for {key} {index['case'][key]}, not {value}")
        roles = {
            role: {entry["name"]: _read(folder, entry) for entry in entries}
            for role, entries in index["arrays"].items()
            if role != "out"
        }
        if "in" not in roles:
            raise ValueError("it has no inputs; prepare it with --dump in,golden")
        if "golden" not in roles:
            return Data(roles["in"])
        golden = Golden(roles["golden"], index["same_dtypes"], roles.get("plain", {}))
        return Data(roles["in"], golden=golden)
    except Exception as error:  # NumPy and PyTorch have many ways to say that a file is damaged.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CaseError(f"{folder / INDEX} cannot be replayed: {reason}") from None
