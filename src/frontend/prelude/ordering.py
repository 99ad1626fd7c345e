"""The `bisect` and `heapq` modules."""


def bisect__bisect_left(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: item < x)


def bisect__bisect_right(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: not x < item)


def bisect__bisect(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: not x < item)


def bisect__insort(a, x):
    a.insert(bisected(a, 0, None, lambda item: not x < item), x)


def bisect__insort_right(a, x):
    bisect__insort(a, x)


def bisect__insort_left(a, x):
    a.insert(bisect__bisect_left(a, x), x)


def bisected(items, low, high, comes_before):
    if low < 0:
        raise ValueError("lo must be non-negative")
    if high is None:
        high = len(items)
    while low < high:
        middle = (low + high) // 2
        if comes_before(items[middle]):
            low = middle + 1
        else:
            high = middle
    return low


def heapq__heappush(heap, item):
    heap.append(item)
    rise(heap, len(heap) - 1, 0)


def heapq__heappop(heap):
    last = heap.pop()
    return heapq__heapreplace(heap, last) if heap else last


def heapq__heapreplace(heap, item):
    least, heap[0] = heap[0], item
    sink(heap, 0)
    return least


def heapq__heappushpop(heap, item):
    return heapq__heapreplace(heap, item) if heap and heap[0] < item else item


def heapq__heapify(heap):
    for at in reversed(range(len(heap) // 2)):
        sink(heap, at)


def heapq__nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def heapq__nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def rise(heap, at, top):
    while at > top and heap[at] < heap[up := (at - 1) >> 1]:
        heap[at], heap[up] = heap[up], heap[at]
        at = up


def sink(heap, top):
    # Down to a leaf and back up, so that the list ends in the order that CPython leaves.
    at = top
    while (down := 2 * at + 1) < len(heap):
        if down + 1 < len(heap) and not heap[down] < heap[down + 1]:
            down += 1
        heap[at], heap[down] = heap[down], heap[at]
        at = down
    rise(heap, at, top)
