"""Strings, and dictionaries that are passed, against CPython."""

import numpy as np
import pytest
from conftest import check, refusal


def edit_distance(s, t):
    if len(s) < len(t):
        s, t = t, s
    previous = list(range(len(t) + 1))
    for i, first in enumerate(s):
        current = [i + 1]
        for j, second in enumerate(t):
            changed = previous[j] + (first != second)
            current.append(min(previous[j + 1] + 1, current[j] + 1, changed))
        previous = current
    return previous[-1]


@pytest.mark.parametrize(
    "texts", [("kitten", "sitting"), ("", "ab"), ("aaa", "a"), ("größer als π", "grosser als pi")]
)
def test_loops_over_characters(texts):
    check(edit_distance, *texts)


def test_uses_of_a_character():
    def kernel(bases):
        weights, total, last = {"A": 1, "C": 2, "G": 3, "T": 4}, 0, None
        for base in reversed(bases.upper()):
            total += weights[base] * (base in "GC") + ord(base) + (base == last)
            last = base
        return total, bases[1::2], bases.startswith("ac"), "gg" in bases

    check(kernel, "acggtca")
    assert isinstance(check(kernel, "acx"), KeyError)


def test_a_long_string_is_refused():
    assert "uint8" in refusal(edit_distance, "ab" * 3000, "b")


def test_a_dictionary_is_passed_for_reading():
    def scaled(settings):
        settings["weights"][:] *= settings.get("rate", 2) + settings["more"]["shift"]
        return len(settings), "rate" in settings

    def changed(settings):
        settings["rate"] = 1.0

    check(scaled, {"weights": np.ones(3), "more": {"shift": 1}})
    check(scaled, {"rate": 0.5, "weights": np.ones(3), "more": {"shift": 1}})
    assert isinstance(check(scaled, {}), KeyError)
    assert "can only read" in refusal(changed, {"rate": 0.5})
    assert "can only read" in refusal(changed, {1: 0.5})


def test_digits_become_numbers():
    def kernel(digits):
        return sum(int(digit) for digit in digits), int(digits)

    check(kernel, "4090")
    assert "decimal digits" in refusal(kernel, "4_0")


def test_characters_by_position():
    for shift in 1, -2, 9:
        check(lambda s, k: sum(s[at] == s[at + k] for at in range(4)), "banana", shift)
