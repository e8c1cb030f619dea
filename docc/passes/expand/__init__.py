"""Array algebra on whole-array nodes, and their expansion into maps."""
