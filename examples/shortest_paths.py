"""Breadth-first search and Dijkstra's algorithm on a sparse directed graph."""

import heapq
from collections import deque

import numpy as np

import docc


def compress(count, edges, weights):
    """The edges of node `u` are those from `starts[u]` to `starts[u + 1]`."""
    order = np.argsort(edges[:, 0], kind="stable")
    starts = np.r_[0, np.bincount(edges[:, 0], minlength=count).cumsum()]
    return starts, edges[order, 1], weights[order]


def count_hops(starts, targets, source):
    hops = np.full(len(starts) - 1, -1)
    hops[source] = 0
    queue = deque([source])
    while queue:
        u = queue.popleft()
        for v in targets[starts[u] : starts[u + 1]]:
            if hops[v] < 0:
                hops[v] = hops[u] + 1
                queue.append(v)
    return hops


def dijkstra(starts, targets, weights, source):
    distances = np.full(len(starts) - 1, np.inf)
    distances[source] = 0
    heap = [(0.0, source)]
    while heap:
        distance, u = heapq.heappop(heap)
        if distance > distances[u]:
            continue
        for edge in range(starts[u], starts[u + 1]):
            v, length = targets[edge], distance + weights[edge]
            if length < distances[v]:
                distances[v] = length
                heapq.heappush(heap, (length, v))
    return distances


@docc.program
def explore(count, edges, weights, source):
    starts, targets, weights = compress(count, edges, weights)
    return count_hops(starts, targets, source), dijkstra(starts, targets, weights, source)


def main():
    rng = np.random.default_rng(0)
    graph = 20_000, rng.integers(20_000, size=(120_000, 2)), rng.random(120_000)
    hops, distances = explore(*graph, 0)
    np.testing.assert_equal((hops, distances), explore.py_func(*graph, 0))
    print(f"a search that reaches {np.count_nonzero(hops >= 0)} nodes agrees with NumPy")


if __name__ == "__main__":
    main()
