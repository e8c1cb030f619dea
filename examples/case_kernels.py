"""The functions that cases.csv and cases_torch.csv name. docc compiles plain functions too."""

import numpy as np


def waxpby(alpha, x, beta, y, w):
    w[:] = alpha * x + beta * y


def add(x, y):
    return x + y


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def softmax(x, dim):
    powers = np.exp(x - x.max(axis=dim, keepdims=True))
    return powers / powers.sum(axis=dim, keepdims=True)


def linear(x, weight, bias):
    return x @ weight.T + bias


def quantise(x, scale):
    return np.clip(np.rint(x / scale), -128, 127).astype(np.int8)
