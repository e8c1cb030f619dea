"""List or clear the cache of built libraries.

Clearing leaves files that docc did not write, and entries that a running process uses.
"""

import argparse
import fnmatch
import time
from pathlib import Path

from docc.runtime import inventory, location
from docc.tools.cli import CommandError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("list", "clear", "path"),
        default="list",
        help="list the entries, the longest unused first (the default); remove them; "
        "or print the folder",
    )
    parser.add_argument(
        "pattern",
        nargs="?",
        help="only the entries whose name holds this text, in which * and ? are wildcards",
    )


def run(arguments: argparse.Namespace) -> int:
    root = location.chosen_folder()
    if arguments.action == "path":
        print(root)
        return 0
    if root.exists() and not root.is_dir():
        raise CommandError(f"{root} is not a folder")
    if arguments.pattern == "":  # as from an unset shell variable
        raise CommandError("the pattern is empty; leave it out to mean every entry")
    items = inventory.items(root) + inventory.unfinished(root)
    if arguments.pattern:
        wanted = f"*{arguments.pattern}*"
        items = [i for i in items if i.is_entry and fnmatch.fnmatchcase(i.path.name, wanted)]
    (_clear if arguments.action == "clear" else _list)(root, items)
    return 0


def _count(items: list[inventory.Item]) -> str:
    entries = sum(item.is_entry for item in items)
    size = inventory.size_text(sum(item.size for item in items))
    return f"{entries} {'entry' if entries == 1 else 'entries'}, {size}"


def _list(root: Path, items: list[inventory.Item]) -> None:
    for item in items:
        if item.is_entry:
            used = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.last_used))
            print(f"{used}  {inventory.size_text(item.size):>10}  {item.path.name}")
    print(f"{_count(items)} of at most {inventory.size_text(inventory.limit())}, in {root}")
    if root.exists() and (problem := location.distrust(root)):
        print(f"docc does not use this folder: {problem}")


def _clear(root: Path, items: list[inventory.Item]) -> None:
    removed: list[inventory.Item] = []
    kept: list[inventory.Item] = []
    for item in items:
        (removed if inventory.remove(root, item) else kept).append(item)
    print(f"removed {_count(removed)}, from {root}")
    if kept:
        print(f"kept {_count(kept)}, which running processes use")
