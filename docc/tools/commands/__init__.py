"""One module for each command of `docc.tools.cli`, with `add_arguments` and `run`."""
