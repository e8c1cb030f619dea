"""docc beside NumPy and other compilers. Run `python -m benchmarks --help`."""
