"""The targets `cuda` and `rocm`."""
