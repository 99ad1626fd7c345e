"""Grammars as format strings."""

import random
import re


class Writer:
    """A field such as `{test}` is filled in by calling the method of that name."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def __getitem__(self, field):
        return getattr(self, field)()

    def pick(self, *templates):
        """One of the templates, with each field filled in afresh."""
        return self.random.choice(templates).format_map(self)

    def chance(self, probability):
        return self.random.random() < probability


def indented(lines):
    return ["    " + line for line in lines]


def words(lines):
    return set(re.findall(r"(?<![.\w])\w+", "\n".join(lines)))
