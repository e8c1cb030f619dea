"""The Lorenz system, integrated by the Dormand-Prince method with an adaptive step."""

import numpy as np

import docc

NODES = [0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1]
COUPLING = [
    [],
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
FIFTH = np.array([*COUPLING[-1], 0])
FOURTH = np.array([5179 / 57600, 0, 7571 / 16695, 393 / 640, -92097 / 339200, 187 / 2100, 1 / 40])


def lorenz(t, state, sigma, rho, beta):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def step(f, t, y, h, args):
    slopes = []
    for node, row in zip(NODES, COUPLING, strict=True):
        change = sum(a * k for a, k in zip(row, slopes, strict=True))
        slopes.append(f(t + node * h, y + h * change, *args))
    K = np.array(slopes)
    return y + h * FIFTH @ K, h * (FIFTH - FOURTH) @ K


@docc.program
def solve(f, span, start, args=(), rtol=1e-8, atol=1e-10):
    t, end = span
    y, h = np.array(start, dtype=float), 1e-3
    times, states = [t], [y]
    counts = {"accepted": 0, "rejected": 0}
    while t < end:
        h = min(h, end - t)
        proposed, error = step(f, t, y, h, args)
        scale = atol + rtol * np.maximum(abs(y), abs(proposed))
        size = np.sqrt(np.mean((error / scale) ** 2))
        if size <= 1:
            t, y = t + h, proposed
            times.append(t)
            states.append(y)
            counts["accepted"] += 1
        else:
            counts["rejected"] += 1
        h *= min(5, max(0.2, 0.9 * size**-0.2)) if size > 0 else 5
        if t + h == t and t < end:
            raise RuntimeError(f"the step vanishes at t = {t:g}")
    return np.array(times), np.array(states), counts


def main():
    problem = lorenz, (0.0, 5.0), [1.0, 1.0, 1.0], (10, 28, 8 / 3)
    _, states, counts = solve(*problem)
    _, wanted, wanted_counts = solve.py_func(*problem)
    np.testing.assert_allclose(states[-1], wanted[-1], rtol=1e-9)
    assert counts == wanted_counts
    print(f"the state after {counts['accepted']} steps agrees with NumPy")


if __name__ == "__main__":
    main()
