"""The HTML page that `docc report` writes."""
