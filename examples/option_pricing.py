"""Monte Carlo prices: an American option by Longstaff-Schwartz, its Greeks, and a knock-out."""

import math
from dataclasses import dataclass, replace

import numpy as np

import docc


@dataclass(frozen=True)
class Option:
    S0: float
    K: float
    r: float
    sigma: float
    T: float
    kind: str = "put"


def payoff(opt, S):
    match opt.kind:
        case "put":
            return np.maximum(opt.K - S, 0)
        case "call":
            return np.maximum(S - opt.K, 0)
        case _:
            raise ValueError(f"unknown kind {opt.kind!r}")


def paths(opt, n_steps, n_paths, rng):
    dt = opt.T / n_steps
    Z = rng.standard_normal((n_steps, n_paths // 2))
    Z = np.concatenate([Z, -Z], axis=1)
    logret = (opt.r - 0.5 * opt.sigma**2) * dt + opt.sigma * np.sqrt(dt) * Z
    return opt.S0 * np.exp(np.vstack([np.zeros(n_paths), np.cumsum(logret, axis=0)]))


def lsm(opt, n_steps, n_paths, seed):
    S = paths(opt, n_steps, n_paths, np.random.default_rng(seed))
    df = math.exp(-opt.r * opt.T / n_steps)
    V = payoff(opt, S[-1])
    for t in range(n_steps - 1, 0, -1):
        V *= df
        h = payoff(opt, S[t])
        itm = h > 0
        if itm.sum() < 4:
            continue
        coef = np.polyfit(S[t, itm], V[itm], 2)
        exercise = np.where(itm)[0][h[itm] > np.polyval(coef, S[t, itm])]
        V[exercise] = h[exercise]
    return df * V.mean(), df * V.std(ddof=1) / np.sqrt(n_paths)


def barrier(opt, B, n_steps, n_paths, rng):
    dt = opt.T / n_steps
    drift, volatility = (opt.r - 0.5 * opt.sigma**2) * dt, opt.sigma * math.sqrt(dt)
    total = 0.0
    for _ in range(n_paths):
        S = opt.S0
        for _ in range(n_steps):
            S *= math.exp(drift + volatility * rng.normal())
            if S < B:
                break
        else:
            total += payoff(opt, S)
    return math.exp(-opt.r * opt.T) * total / n_paths


@docc.program
def price(opt, n_steps=50, n_paths=10000, seed=7):
    value, err = lsm(opt, n_steps, n_paths, seed)
    h = 0.01 * opt.S0
    up, _ = lsm(replace(opt, S0=opt.S0 + h), n_steps, n_paths, seed)
    down, _ = lsm(replace(opt, S0=opt.S0 - h), n_steps, n_paths, seed)
    return {
        "price": value,
        "stderr": err,
        "delta": (up - down) / (2 * h),
        "gamma": (up - 2 * value + down) / h**2,
        "knock_out": barrier(opt, 0.7 * opt.S0, n_steps, n_paths // 4, np.random.default_rng(seed)),
    }


def main():
    put = Option(S0=36.0, K=40.0, r=0.06, sigma=0.2, T=1.0)
    found = price(put)
    for name, wanted in price.py_func(put).items():
        np.testing.assert_allclose(found[name], wanted, rtol=1e-8)
    print(f"a price of {found['price']:.3f} agrees with NumPy")


if __name__ == "__main__":
    main()
