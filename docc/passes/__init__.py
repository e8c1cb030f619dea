"""Transformations of an SDFG, one to a module. `docc.passes.stages` lists them in order."""
