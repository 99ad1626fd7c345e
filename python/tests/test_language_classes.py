"""The user's classes: as arguments, made in a kernel, and returned."""

import copy
import enum
import heapq
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pytest
from conftest import check, refusal

import looplift


@dataclass(frozen=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, scale):
        return Vector(scale * self.x, scale * self.y)

    def __neg__(self):
        return -1 * self

    @property
    def size(self):
        return self.norm(self.x, self.y)

    @staticmethod
    def norm(x, y):
        return abs(x) + abs(y)


@dataclass
class Body:
    at: Vector
    trail: list = field(default_factory=list)
    STEP = 0.5

    def __post_init__(self):
        self.moves = 0

    def move(self, by):
        self.at += self.STEP * by
        self.trail.append(self.at.size)
        self.moves += 1


class Queue:
    def __init__(self):
        self.items = []

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        while self:
            yield heapq.heappop(self.items)

    def __eq__(self, other):
        return self.items == other

    def __call__(self, item):
        heapq.heappush(self.items, item)


class Span(NamedTuple):
    low: int
    high: int

    def clip(self, x):
        return min(max(x, self.low), self.high)


@dataclass(slots=True)
class State:
    u: np.ndarray
    rate: float


class Mode(enum.Enum):
    UP = "up"
    DOWN = "down"


class Axis(enum.IntEnum):
    ROWS = 0
    COLUMNS = 1


def test_objects_in_a_list_are_changed_in_place():
    def simulate(xs, wind):
        bodies = [Body(Vector(x)) for x in xs]
        for step in range(3):
            for body in bodies:
                body.move(wind if body.at.x > step else -wind)
        match bodies[0]:
            case Body(Vector(x, y=y)) if isinstance(wind, Vector):
                return bodies, replace(wind, y=x + y)

    check(simulate, np.array([0.5, 4.0, 2.0]), Vector(1.0, 2.0))


def test_special_methods():
    def ordered(xs, span):
        queue = Queue()
        for x in xs:
            queue(span.clip(int(x)))
        return queue != [], len(queue), list(queue), bool(queue), span, isinstance(span, Span)

    check(ordered, np.array([5, 1, 9, 3]), Span(2, 6))


def test_the_arrays_of_an_argument_are_updated_in_place():
    def decay(state):
        state.u *= state.rate

    state = State(np.ones(2), 0.5)
    looplift.jit(decay)(state)
    assert state.u.tolist() == [0.5, 0.5]


def test_a_method_is_never_stale(monkeypatch):
    kernel = looplift.jit(lambda span: span.clip(9))
    assert kernel(Span(2, 6)) == 6
    monkeypatch.setattr(Span, "clip", lambda self, x: x)
    assert kernel(Span(2, 6)) == 9


@pytest.mark.parametrize(("mode", "axis"), [(Mode.UP, Axis.ROWS), (Mode.DOWN, Axis.COLUMNS)])
def test_enumerations(mode, axis):
    def walk(m, mode, axis):
        total = 0
        for item in m.sum(axis):
            if item > 5:
                mode = Mode.UP if mode == Mode.DOWN else Mode.DOWN
            total += item if mode is Mode.UP else -m[0, axis]
        return total, mode.value, axis + 1, not axis, axis in (Axis.ROWS,), mode in [Mode.UP]

    check(walk, np.arange(9).reshape(3, 3), mode, axis)


def test_what_would_differ_is_refused():
    def frozen(x):
        Vector(x).x = 1.0

    def given(state):
        state.rate = 1.0

    assert "frozen" in refusal(frozen, 1.0)
    assert "only read" in refusal(given, State(np.ones(1), 0.5))
    assert "was given" in refusal(lambda state: state, State(np.ones(1), 0.5))
    assert "object" in refusal(lambda x: copy.copy(Vector(x)), 1.0)
    assert "object" in refusal(lambda x: Queue() < Queue(), 1.0)


def test_a_subclass_on_the_right_goes_first():
    class Base:
        def __add__(self, other):
            return 1

        def __radd__(self, other):
            return 2

        def __lt__(self, other):
            return 3

        def __gt__(self, other):
            return 4

    class Same(Base):
        pass

    class Other(Base):
        def __radd__(self, other):
            return 5

    assert check(lambda: (Base() + Same(), Base() + Other(), Base() < Same())) == (1, 5, 4)


def test_named_tuples_and_enumerations_with_their_own_behaviour():
    class Doubled(Span):
        def __new__(cls, low, high):
            return super().__new__(cls, 2 * low, high)

    class Cyclic(Span):
        def __getitem__(self, at):
            return super().__getitem__(at % 2)

    class Floored(Span):
        @property
        def low(self):
            return 0

    class Switch(enum.Enum):
        OFF = 0

        def __bool__(self):
            return False

    assert looplift.jit(lambda span: span._replace(high=7))(Doubled(1, 5)) == (2, 7)
    assert "`__new__`" in refusal(lambda k: Doubled(k, k), 1)
    assert "`__getitem__`" in refusal(lambda span: span[0], Cyclic(1, 2))
    assert "`low`" in refusal(lambda span: span.low, Floored(1, 2))
    assert "Switch" in refusal(lambda: 1 if Switch.OFF else 0)


def test_identity_that_a_call_does_not_notice_is_refused():
    table, missing = np.arange(3.0), object()
    state = State(table, 0.5)
    same = looplift.jit(lambda a, b: a is b)
    assert same(table, table)
    assert not same(table, table.copy())
    assert not looplift.jit(lambda given: given is missing)(state)
    for function, *args in [
        (lambda a, b: a is b, table, table[:]),
        (lambda a: a is table, table),
        (lambda rows, a: rows[0] is a, [table], table),
        (lambda given: given is state, state),
    ]:
        assert "one object" in refusal(function, *args)


def test_private_names_belong_to_their_class():
    class Base:
        def __init__(self, size):
            self.__size = size

        def __scaled(self, __by=2):
            return self.__size * __by

        def size(self):
            return self.__scaled()

    class Child(Base):
        __slots__ = ("__size",)

        def __init__(self, size):
            Base.__init__(self, size)
            self.__size = -size

        def own(self):
            return self.__size

    assert check(lambda x: (Child(x).size(), Child(x).own(), Base(x)), 3.0)[:2] == (6.0, -3.0)
    assert check(lambda child: child.size() + child.own(), Child(3.0)) == 3.0


def test_the_protocols_of_containers():
    class Bag:
        def __init__(self, items):
            self.items = items

        def __contains__(self, wanted):
            return (self.items == wanted).sum()

        def __len__(self):
            return len(self.items) - 1

        def __getitem__(self, at):
            return self.items[at]

    class Turned(Bag):
        def __reversed__(self):
            yield 77

    x = np.array([1, 2, 1])
    assert check(lambda x: sum(v in Bag(x) for v in range(4)), x) == 2
    assert isinstance(check(lambda x: len(Bag(x)), x[:0]), ValueError)
    assert check(lambda x: [*reversed(Turned(x))], x) == [77]
    assert check(lambda x: list(reversed(Bag(x))), x) == [2, 1]
    assert isinstance(check(lambda: list(reversed(Queue()))), TypeError)


def test_named_tuples_with_their_own_comparisons():
    class Job(NamedTuple):
        name: int
        cost: float

        def __lt__(self, other):
            return self.cost < other.cost

    class Key(NamedTuple):
        a: int
        b: int

        def __eq__(self, other):
            return self.a == other.a

        def __hash__(self):
            return hash(self.a)

    def compared(x):
        jobs = [Job(at, cost) for at, cost in enumerate(x)]
        a, b = jobs[0], jobs[1]
        return min(jobs), max(jobs), min(a, b), a > b, (0, a) < (0, b), [a] > [b], jobs > jobs[1:]

    def matched(k):
        a, b = Key(k, 2), Key(k, 3)
        return a == b, a != b, (a,) == (b,), a in (b,), a in [b]

    check(compared, np.array([3.0, 1.0, 2.0]))
    check(matched, 1)
    assert "own comparisons" in refusal(lambda x: sorted([(0, Job(0, v)) for v in x]), np.ones(2))
    assert "own comparisons" in refusal(lambda k: len({Key(k, 2), Key(k, 3)}), 1)


def test_refusals_name_their_cause():
    def widened(u):
        State(u, 0.5).size = 1

    assert "`__slots__`" in refusal(widened, np.ones(1))
    assert "`dataclass` generated" in refusal(lambda x: Vector(x) == Vector(x), 1.0)
    assert "cannot be compared" in refusal(lambda k: {k: 1} == {k: 1}, 1)
