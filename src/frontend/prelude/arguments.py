"""Arguments that arrive in pieces. `python/src/arguments/columns.rs` takes them apart."""

import itertools

import prelude


def passed_view(array):
    return array[...]


def passed_copies(item, count):
    return [item] * count


def passed_tuples(columns):
    return list(zip(*columns))


def passed_named_tuples(columns):
    return [columns._replace(*fields) for fields in zip(*columns)]


def passed_dictionaries(columns):
    count = max(len(column) for column in columns.values())
    return [entries_at(columns, at) for at in range(count)]


def entries_at(columns, at):
    entries = {}
    for key, column in columns.items():
        entries[key] = column[at]
    return entries


def passed_lists(items, splits):
    return [items[start:stop] for start, stop in itertools.pairwise(splits)]


def passed_sequences(items, splits):
    return [tuple(items[start:stop]) for start, stop in itertools.pairwise(splits)]


def passed_mixture(codes, places, columns):
    items = []
    for code, place in zip(codes, places):
        append_from(items, columns, code, place)
    return items


def append_from(items, columns, code, place):
    # Not `columns[code]`, which would promote their types.
    if len(columns) == 1 or code == 0:
        items.append(columns[0][place])
    else:
        append_from(items, columns[1:], code - 1, place)


def passed_set(keys):
    made = set(keys)
    made.unordered = True
    return made


class Bytes:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return prelude.iterator(self.items.tolist())

    def __getitem__(self, index):
        if isinstance(index, slice):
            return prelude.Bytes(self.items[index])
        return int(self.items[index])
