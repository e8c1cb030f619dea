"""`heapq` and `collections.deque`, on lists of run-time length."""

import heapq
from collections import deque

from docc.library import objects
from docc.library.context import Context
from docc.library.table import composite, method, primitive
from docc.library.values import Value

# The heap functions make CPython's moves, so that the list has its order and ties break alike.


def _sift_down(heap: Value, start: Value, at: Value) -> None:
    item = heap[at]
    while at > start and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item


def _sift_up(heap: Value, at: Value) -> None:
    start, item = at, heap[at]
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at] = heap[child]
        at = child
    heap[at] = item
    _sift_down(heap, start, at)


@composite(heapq.heappush, samples=["(heapq.heappush(items := sorted(y), x[0]), items)"])
def heappush(heap: Value, item: Value, /) -> None:
    heap.append(item)
    _sift_down(heap, 0, len(heap) - 1)


@composite(heapq.heapreplace, samples=["(heapq.heapreplace(items := sorted(y), x[0]), items)"])
def heapreplace(heap: Value, item: Value, /) -> Value:
    if not isinstance(heap, list):
        raise TypeError("the heap must be a list")
    smallest = heap[0]
    heap[0] = item
    _sift_up(heap, 0)
    return smallest


@composite(heapq.heappop, samples=["(heapq.heappop(items := sorted(y)), items)"])
def heappop(heap: Value, /) -> Value:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


@composite(heapq.heappushpop, samples=["(heapq.heappushpop(items := sorted(x), y[0]), items)"])
def heappushpop(heap: Value, item: Value, /) -> Value:
    return heapreplace(heap, item) if heap and heap[0] < item else item


@composite(heapq.heapify, samples=["(heapq.heapify(items := list(x)), items)"])
def heapify(heap: Value, /) -> None:
    if not isinstance(heap, list):
        raise TypeError("the heap must be a list")
    for at in reversed(range(len(heap) // 2)):
        _sift_up(heap, at)


# A deque is the end of the list `_items`, from `_head` on. `_version` counts its changes.


def _initialise(queue: Value, iterable: Value, maxlen: Value) -> None:
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    queue._items, queue._head, queue._version, queue._maxlen = [], 0, 0, maxlen
    extend(queue, iterable)


@primitive(deque, samples=["collections.deque(x)", "np.mean(collections.deque(x, n))"])
def deque_function(b: Context, iterable: Value = (), maxlen: Value = None) -> Value:
    made = objects.new(b, deque)
    b.call(_initialise, made, iterable, maxlen)
    return made


@composite(method("__len__", deque), samples=["len(collections.deque(x, n))"])
def length(queue: Value) -> Value:
    return len(queue._items) - queue._head


def _position(queue: Value, index: Value) -> Value:
    if not -len(queue) <= index < len(queue):
        raise IndexError("deque index out of range")
    return index if index < 0 else queue._head + index


@composite(method("__getitem__", deque), samples=["collections.deque(x, n)[-n]"])
def read(queue: Value, index: Value) -> Value:
    return queue._items[_position(queue, index)]


@composite(
    method("__setitem__", deque),
    samples=["(operator.setitem(q := collections.deque(x), 1, y[0]), q)"],
)
def write(queue: Value, index: Value, item: Value) -> None:
    queue._items[_position(queue, index)] = item


def _is_unchanged(queue: Value, version: Value) -> Value:
    if queue._version != version:
        raise RuntimeError("deque mutated during iteration")
    return True


@composite(method("__iter__", deque), samples=["sum(collections.deque(x, n))"])
def iterate(queue: Value) -> Value:
    version, count = queue._version, len(queue)
    return (queue[at] for at in range(count + 1) if _is_unchanged(queue, version) and at < count)


@composite(method("__reduce__", deque), samples=["collections.deque(maxlen=n)"])
def for_python(queue: Value) -> Value:
    return deque, list(queue), queue._maxlen


@composite(method("append", deque), samples=["((q := collections.deque(x)).append(y[0]), q)"])
def append(queue: Value, item: Value, /) -> None:
    queue._items.append(item)
    queue._version += 1
    if queue._maxlen is not None and len(queue) > queue._maxlen:
        popleft(queue)


@composite(method("extend", deque), samples=["((q := collections.deque(x, n)).extend(y), q)"])
def extend(queue: Value, iterable: Value, /) -> None:
    for item in list(iterable) if isinstance(iterable, deque) else iterable:
        append(queue, item)


@composite(
    method("appendleft", deque), samples=["((q := collections.deque(x)).appendleft(y[0]), q)"]
)
def appendleft(queue: Value, item: Value, /) -> None:
    items = queue._items
    if queue._head == 0:  # Room for half as many again keeps the cost of a call constant.
        count = len(items)
        room = count // 2 + 1
        for _ in range(room):
            items.append(item)
        for at in reversed(range(count)):
            items[at + room] = items[at]
        queue._head = room
    queue._head -= 1
    queue._version += 1
    items[queue._head] = item
    if queue._maxlen is not None and len(queue) > queue._maxlen:
        pop(queue)


@composite(method("pop", deque), samples=["((q := collections.deque(x)).pop(), q)"])
def pop(queue: Value, /) -> Value:
    if not queue:
        raise IndexError("pop from an empty deque")
    queue._version += 1
    return queue._items.pop()


@composite(method("popleft", deque), samples=["((q := collections.deque(x)).popleft(), q)"])
def popleft(queue: Value, /) -> Value:
    if not queue:
        raise IndexError("pop from an empty deque")
    items = queue._items
    item = items[queue._head]
    queue._head += 1
    queue._version += 1
    count = len(queue)
    if queue._head > 2 * count + 32:
        for at in range(count):
            items[at] = items[queue._head + at]
        while len(items) > count:
            items.pop()
        queue._head = 0
    return item


@composite(method("clear", deque), samples=["((q := collections.deque(x)).clear(), q)"])
def clear(queue: Value, /) -> None:
    queue._version += len(queue) > 0
    queue._items.clear()
    queue._head = 0
