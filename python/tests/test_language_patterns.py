"""`match`."""

from collections import namedtuple

import numpy as np
import pytest
from conftest import check, refusal

Point = namedtuple("Point", "x y")


def classified(subject):
    match subject:
        case None | True:
            return "single"
        case 0 | -1.5 | "zero":
            return "value"
        case Point(0, y=y) | Point(y, 0):
            return y
        case int(n) if n > 3:
            return n
        case []:
            return "empty"
        case [(a, 1) as pair, *_] if a:
            return pair
        case [first, *middle, last] if first != last:
            return first, middle, last
        case np.ndarray(ndim=1) | float():
            return "other"
    return "none"


SUBJECTS = [None, True, False, 1, 4, -1.5, 2.5, "zero", "ab", (), [], [1, 2, 3], [1, 1], (1, 2.0)]


@pytest.mark.parametrize("subject", [*SUBJECTS, Point(0, 2), Point(3, 0), ((2, 1), 5)], ids=repr)
def test_patterns(subject):
    check(classified, subject)


def test_subjects_that_change_in_a_loop():
    def run(codes):
        state, stack = None, []
        for code in codes:
            match state, code:
                case None, 0:
                    continue
                case None, first:
                    state = (first, 1)
                case (_, 3), _:
                    break
                case (value, count), same if same == value:
                    state = (value, count + 1)
                case (value, count), _:
                    stack.append(value * count)
                    state = None
        match stack:
            case [only]:
                return only
            case [*_, a, b]:
                return a + b
        return -1

    for codes in [], [0, 2, 2, 1], [1, 2, 3, 3, 4, 5, 5, 5, 5, 6]:
        check(run, np.array(codes, int))


def test_a_dictionary_pattern_is_refused():
    def keyed(table):
        match table:
            case {"a": a}:
                return a

    assert "dictionary" in refusal(keyed, {"a": 1})
