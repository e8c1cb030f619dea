"""Random whole programs, run compiled against CPython. `python/tests/fuzz.py` is the command."""
