"""Running programs in bulk against goldens: the commands `kernel`, `capi`, `e2e` and `list`, and
what `docc.testing` shares with them."""
