"""The arrays and random generators that a program reaches through globals and closures."""

import random

import numpy as np

from docc.runtime.leaves import captured_leaves, containers
from docc.runtime.signature import Signature
from docc.runtime.specs import HandleSpec
from docc.tools.cases.outputs import Arrays
from docc.tools.saved_state import SavedState


class Surroundings(SavedState):
    """The golden and each call begin with the same ones, and a change to an array is an output."""

    def __init__(self, signature: Signature) -> None:
        reached = [leaf for capture in signature.captures for leaf in captured_leaves(capture)]
        arrays = {id(x): (spec.label, x) for spec, x in reached if isinstance(x, np.ndarray)}
        generators = [x for spec, x in reached if isinstance(spec, HandleSpec)]
        generators += [np.random, random]
        super().__init__((array for _, array in arrays.values()), generators, containers(signature))
        self.now: Arrays = {}
        self.before: Arrays = {}
        for array, saved in self.arrays:
            name = f"global {arrays[id(array)][0]}"
            while name in self.now:  # Helpers in two modules may use one name.
                name += "'"
            self.now[name], self.before[name] = array, saved
