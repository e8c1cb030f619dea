"""The readings of `python -m docc profile`, and of the profile in a report."""
