"""Running a file of scenes without pytest."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from docc.tools.cases import flags, scenes
from docc.tools.cases.pool import Pool
from docc.tools.cases.progress import Progress
from docc.tools.cases.status import SKIP, Result


def main(words: Sequence[str] | None = None) -> NoReturn:
    """Run the scenes of the script, and exit: with 1 if one fails, and 2 for a wrong call."""
    script = sys.modules["__main__"]
    parser = argparse.ArgumentParser(description=script.__doc__, allow_abbrev=False)
    for flag, details in flags.scene_flags().items():
        parser.add_argument(*["-p"] * (flag == "--platform"), flag, default=None, **details)
    arguments = vars(parser.parse_args(words))
    found = {name: s for name, test in vars(script).items() if (s := scenes.scene_of(test))}
    cases = [(name, case) for name, scene in found.items() for case in scene.cases]
    try:
        settings, wanted = scenes.settings_of(arguments), scenes.chosen(cases, arguments)
    except ValueError as error:
        parser.error(str(error))
    if not any(wanted):
        parser.error("there is no case to run")
    path = Path(script.__file__ or "").absolute()
    module = script.__spec__.name if script.__spec__ else "docc_scenes"
    progress, addresses = Progress(sum(wanted)), []
    for test, case in (pair for pair, is_wanted in zip(cases, wanted, strict=True) if is_wanted):
        address = scenes.SceneAddress(path, module, test, case.name)
        if found[test].parametrized(getattr(vars(script)[test], "pytestmark", ())):
            progress.add(address.name, Result(SKIP, "only pytest runs `parametrize`"))
        elif reason := found[test].skip_reason(case, settings):
            progress.add(address.name, Result(SKIP, reason))
        else:
            addresses.append(address)
    devices = arguments["device"] or (0,)
    try:
        with Pool(settings, len(devices), devices) as pool:
            for address, result in pool.run(addresses):
                progress.add(address.name, result)
    except KeyboardInterrupt:
        sys.exit(progress.interrupted())
    print(progress.summary())
    sys.exit(int(progress.has_failure))
