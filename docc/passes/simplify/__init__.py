"""Clean-ups and scalar optimisations, which run between the other passes."""
