"""Dynamic programming."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def viterbi(transition: Array, emission: Array, observed: Array) -> Array:
    """The log-probability of the likeliest path into each state of a hidden Markov model."""
    score = emission[:, observed[0]]
    for symbol in observed[1:]:
        score = np.max(score[:, None] + transition, axis=0) + emission[:, symbol]
    return score


@inputs_of(viterbi, "array", tiny=(7, 4, 6), full=(700, 32, 60), pure=True)
def _viterbi(random: Random, states: int, symbols: int, length: int) -> Problem:
    transition = np.log(random.dirichlet(np.ones(states), states))
    emission = np.log(random.dirichlet(np.ones(symbols), states))
    return Problem(
        (transition, emission, random.integers(symbols, size=length)),
        transition.nbytes + emission.nbytes + 8 * (length + states),
        2 * states**2 * (length - 1),
    )


def edit_distance(a: Array, b: Array) -> Array:
    """The Levenshtein distance between every two prefixes."""
    m, n = len(a), len(b)
    table = np.zeros((m + 1, n + 1), dtype=np.int64)
    for i in range(m + 1):
        table[i, 0] = i
    for j in range(n + 1):
        table[0, j] = j
    for i in range(1, m + 1):
        for j in range(1, n + 1):
            change = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(
                table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + change
            )
    return table


@inputs_of(edit_distance, "loops", tiny=(9, 12), full=(1200, 1300))
def _edit_distance(random: Random, m: int, n: int) -> Problem:
    a, b = (random.integers(4, size=length, dtype=np.uint8) for length in (m, n))
    return Problem((a, b), m + n + 8 * (m + 1) * (n + 1), 6 * m * n)


def knapsack(weights: Array, values: Array, capacity: int) -> Array:
    """The best value for each capacity, when an item may be taken once."""
    best = np.zeros(capacity + 1)
    for item in range(len(weights)):
        weight = weights[item]
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + values[item])
    return best


@inputs_of(knapsack, "loops", tiny=(7, 40), full=(300, 10_000))
def _knapsack(random: Random, items: int, capacity: int) -> Problem:
    weights = random.integers(1, capacity // 8, items)
    return Problem(
        (weights, random.random(items), capacity),
        16 * items + 8 * (capacity + 1),
        2 * int(np.sum(capacity + 1 - weights)),
    )
