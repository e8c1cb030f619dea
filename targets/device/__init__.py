"""What all targets with a memory of their own share."""
