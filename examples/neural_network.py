"""Training a small classifier by backpropagation, with clipped gradients and Adam."""

from itertools import pairwise

import numpy as np

import docc


def relu(x):
    return np.maximum(0, x)


def softmax(z):
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def forward(params, X):
    L = len(params) // 2
    acts = [X]
    for layer in range(1, L + 1):
        z = acts[-1] @ params[f"W{layer}"] + params[f"b{layer}"]
        acts.append(relu(z) if layer < L else softmax(z))
    return acts


def backward(params, acts, y):
    grads = {}
    m = len(y)
    delta = acts[-1].copy()
    delta[np.arange(m), y] -= 1
    delta /= m
    for layer in range(len(params) // 2, 0, -1):
        grads[f"W{layer}"] = acts[layer - 1].T @ delta
        grads[f"b{layer}"] = delta.sum(axis=0)
        if layer > 1:
            delta = (delta @ params[f"W{layer}"].T) * (acts[layer - 1] > 0)
    return grads


class Adam:
    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8):
        self.lr, self.betas, self.eps = lr, betas, eps
        self.m = {k: np.zeros_like(v) for k, v in params.items()}
        self.v = {k: np.zeros_like(v) for k, v in params.items()}
        self.t = 0

    def step(self, params, grads):
        self.t += 1
        b1, b2 = self.betas
        for k in params:
            self.m[k] = b1 * self.m[k] + (1 - b1) * grads[k]
            self.v[k] = b2 * self.v[k] + (1 - b2) * grads[k] ** 2
            m_hat = self.m[k] / (1 - b1**self.t)
            v_hat = self.v[k] / (1 - b2**self.t)
            params[k] -= self.lr * m_hat / (np.sqrt(v_hat) + self.eps)


def batches(X, y, size, rng):
    order = rng.permutation(len(X))
    for start in range(0, len(X), size):
        chosen = order[start : start + size]
        yield X[chosen], y[chosen]


def train_step(params, opt, X, y):
    acts = forward(params, X)
    loss = -np.mean(np.log(acts[-1][np.arange(len(y)), y] + 1e-12))
    grads = backward(params, acts, y)
    norm = np.sqrt(sum(np.sum(g**2) for g in grads.values()))
    if norm > 1.0:
        grads = {k: g / norm for k, g in grads.items()}
    opt.step(params, grads)
    return loss


@docc.program
def train(params, opt, X, y, rng, batch=64, epochs=3):
    losses = []
    for _ in range(epochs):
        for X_batch, y_batch in batches(X, y, batch, rng):
            losses.append(train_step(params, opt, X_batch, y_batch))
    accuracy = (forward(params, X)[-1].argmax(1) == y).mean()
    return losses, accuracy


def trained_by(function, sizes=(32, 64, 32, 10)):
    rng = np.random.default_rng(0)
    params = {}
    for layer, (inputs, outputs) in enumerate(pairwise(sizes), 1):
        params[f"W{layer}"] = rng.normal(size=(inputs, outputs)) * np.sqrt(2 / inputs)
        params[f"b{layer}"] = np.zeros(outputs)
    X = rng.normal(size=(4096, sizes[0]))
    y = (X @ rng.normal(size=(sizes[0], sizes[-1]))).argmax(axis=1)
    opt = Adam(params)
    losses, accuracy = function(params, opt, X, y, rng)
    return losses, accuracy, opt.t, opt.m["W1"], params["W1"]


def main():
    found = trained_by(train)
    for ours, theirs in zip(found, trained_by(train.py_func), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)
    print(f"a network with accuracy {found[1]:.2f} agrees with NumPy")


if __name__ == "__main__":
    main()
