"""Signatures, the cache, the build, and calls into a library.

All that a cache hit needs is here, so these modules import nothing that is slow to load.
"""
