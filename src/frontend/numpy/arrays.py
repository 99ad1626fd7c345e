"""NumPy's functions that build, pick from and change arrays. Inlined like the prelude."""

import numpy as np
import prelude

# Assembly


def numpy__block(arrays):
    if not isinstance(arrays[0], list):
        return np.concatenate(with_one_rank(arrays, 1), axis=-1)
    if isinstance(arrays[0][0], list):
        prelude.refuse("`block` takes at most two levels of lists", "use `np.concatenate`")
    rows = [with_one_rank(row, 2) for row in arrays]
    # The joined rows give only their shapes and dtypes, so they are never made.
    joined = np.concatenate(with_one_rank([np.concatenate(row, axis=-1) for row in rows], 2), -2)
    grid, top = np.empty(joined.shape, joined.dtype), 0
    for row in tuple(rows):
        left = 0
        for block in tuple(row):
            grid[..., top : top + block.shape[-2], left : left + block.shape[-1]] = block
            left += block.shape[-1]
        top += row[0].shape[-2]
    return grid


def with_one_rank(blocks, least):
    rank = max(least, *[np.ndim(block) for block in blocks])
    return [np.asarray(block)[(None,) * (rank - np.ndim(block))] for block in blocks]


def numpy__diagflat(v, k=0):
    return np.diag(np.ravel(v), k)


def numpy__resize(a, new_shape):
    items, resized = np.ravel(a), np.zeros(new_shape, np.asarray(a).dtype)
    if len(items) == 0:
        return resized
    repeated = np.tile(items, -(-resized.size // len(items)))
    return repeated[: resized.size].copy().reshape(resized.shape)


def numpy__trim_zeros(filt, trim="fb"):
    if not isinstance(filt, np.ndarray) or filt.ndim != 1 or trim not in ("f", "b", "fb", "bf"):
        prelude.refuse("`trim_zeros` takes a vector, and 'f', 'b' or 'fb'", "use a slice")
    start, stop = 0, len(filt)
    while trim != "f" and stop > 0 and filt[stop - 1] == 0:
        stop -= 1
    while trim != "b" and start < stop and filt[start] == 0:
        start += 1
    return filt[start:stop]


def numpy__broadcast_shapes(*shapes):
    joint = np.bool(True)
    for shape in shapes:
        joint = joint & np.empty(shape, bool)
    return np.shape(joint)


def numpy__ix_(*vectors):
    return crossed(vectors, 0)


def crossed(vectors, axis):
    """Views of the vectors that lie along the axes from `axis` on."""
    if not vectors:
        return ()
    vector = np.asarray(vectors[0])
    if vector.ndim != 1:
        raise ValueError("Cross index must be 1 dimensional")
    if (
        not isinstance(vectors[0], np.ndarray)
        and prelude.is_constant(len(vector))
        and not len(vector)
    ):
        vector = vector.astype(np.intp)
    if vector.dtype == np.bool:
        vector = np.flatnonzero(vector)
    laid = vector[(None,) * axis + (slice(None),) + (None,) * (len(vectors) - 1)]
    return (laid, *crossed(vectors[1:], axis + 1))


def numpy__diag_indices(n, ndim=2):
    return (np.arange(n),) * ndim


def numpy__diag_indices_from(arr):
    if arr.ndim < 2 or min(arr.shape) != max(arr.shape):
        raise ValueError("input array must be at least 2-d, with all dimensions of equal length")
    return (np.arange(len(arr)),) * arr.ndim


def numpy__dsplit(ary, indices_or_sections):
    if np.ndim(ary) < 3:
        raise ValueError("dsplit only works on arrays of 3 or more dimensions")
    return np.split(ary, indices_or_sections, 2)


def numpy__bartlett(M):  # noqa: N803
    return 1 - np.abs(np.arange(1 - M, M, 2)) / max(M - 1, 1)


def numpy__geomspace(start, stop, num=50, endpoint=True):
    if np.ndim(start) or np.ndim(stop) or np.iscomplexobj(start) or np.iscomplexobj(stop):
        prelude.refuse("`geomspace` takes two real numbers", "use `np.logspace`")
    if start == 0 or stop == 0:
        raise ValueError("Geometric sequence cannot include zero")
    start, stop = np.float64(start), np.float64(stop)
    sign = np.sign(start)
    points = sign * np.logspace(np.log10(sign * start), np.log10(sign * stop), num, endpoint)
    if endpoint:
        points[-1:] = stop
    points[:1] = start
    return points


# Picking and placing


def numpy__extract(condition, arr):
    return np.compress(np.ravel(condition), np.ravel(arr))


def numpy__choose(a, choices):
    a = np.asarray(a)
    if not np.issubdtype(np.result_type(a, np.int8), np.signedinteger):
        raise TypeError("choices are made by integers")
    if np.any(a < 0) or np.any(a >= len(choices)):
        raise ValueError("invalid entry in choice array")
    if isinstance(choices, np.ndarray):
        shape = np.broadcast_shapes(a.shape, choices.shape[1:])
        options = np.broadcast_to(np.moveaxis(choices, 0, -1), (*shape, len(choices)))
        return np.take_along_axis(options, np.broadcast_to(a + 0, shape)[..., None], -1)[..., 0][()]
    options = tuple(choices)
    return np.select([a == k for k in range(len(options))], options, options[0])


def numpy__put(a, ind, v):
    places, values = np.ravel(ind), np.ravel(v)
    if a.size == 0 and len(places) > 0:
        raise IndexError("cannot replace elements of an empty array")
    taken = 0
    for place in places[: len(places) if len(values) else 0]:
        if not -a.size <= place < a.size:
            raise IndexError(f"index {place} is out of bounds for axis 0 with size {a.size}")
        at = int(place) + a.size if place < 0 else int(place)
        a[at if a.ndim == 1 else np.unravel_index(at, a.shape)] = values[taken].astype(a.dtype)
        taken = taken + 1 if taken + 1 < len(values) else 0


def numpy__putmask(a, mask, values):
    if np.size(mask) != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    if isinstance(values, np.ndarray) and np.result_type(values, a) != a.dtype:
        raise TypeError("the values cannot be cast safely to the array's dtype")
    values = np.asarray(values, a.dtype)
    if values.size:
        repeated = values if values.ndim == 0 else np.resize(values, a.shape)
        a[...] = np.where(np.reshape(mask, a.shape), repeated, a)


def numpy__piecewise(x, condlist, funclist):
    if np.ndim(x) == 0 or not isinstance(condlist, (list, tuple)):
        prelude.refuse("`piecewise` takes an array and a list of masks", "use `np.where`")
    masks = [np.asarray(mask, bool) for mask in condlist]
    if len(funclist) == len(masks) + 1:
        masks = [*masks, ~np.any(np.stack(masks), axis=0)]
    if len(funclist) != len(masks):
        raise ValueError("there must be one function for each condition, or one more")
    y = np.zeros_like(x)
    for mask, piece in zip(tuple(masks), tuple(funclist)):
        if isinstance(piece, (int, float, complex, np.generic)):
            y[mask] = piece
        elif mask.any():
            y[mask] = piece(x[mask])
    return y


def numpy__vectorize(pyfunc, otypes=None):
    return lambda *operands: item_by_item(pyfunc, otypes, operands)


def item_by_item(function, dtypes, operands):
    shape = np.broadcast_shapes(*[np.shape(operand) for operand in operands])
    arrays = [np.broadcast_to(operand, shape) for operand in operands]
    if dtypes is None:
        if 0 in shape:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        # NumPy learns the dtype from its own scalars, but then passes Python's.
        firsts = [array[(0,) * len(shape)] for array in arrays]
        first = prelude.with_own_types(lambda: function(*firsts))
        if isinstance(first, tuple):
            prelude.refuse("`vectorize` takes a function with one result", "write the loop")
        dtypes = (np.asarray(first).dtype,)
    if len(shape) == 0:
        return np.asarray(function(*[array.item() for array in arrays])).astype(dtypes[0])
    results = np.empty(shape, dtypes[0])
    for at in np.ndindex(shape):
        results[at] = function(*[array[at].item() for array in arrays])
    return results


# Sets


def numpy__unique(ar, return_index=False, return_inverse=False, return_counts=False, axis=None):
    if axis is None or (np.ndim(ar) == 1 and axis in (0, -1)):
        return prelude.unique(ar, return_index, return_inverse, return_counts)
    if np.iscomplexobj(ar):
        prelude.refuse("ordering complex numbers is not supported", "use their parts")
    parts = np.moveaxis(ar, axis, 0)
    rows = parts.reshape(len(parts), int(np.prod(parts.shape[1:])))
    order = np.arange(len(rows))
    for column in rows.T[::-1]:
        order = order[np.argsort(column[order])]
    rows, fresh = rows[order], np.ones(len(rows), bool)
    fresh[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    results = (np.moveaxis(parts[order[fresh]], 0, axis),)
    if return_index:
        results += (order[fresh],)
    if return_inverse:
        inverse = np.empty(len(rows), np.int64)
        inverse[order] = np.cumsum(fresh) - 1
        results += (inverse,)
    if return_counts:
        results += (np.diff(np.flatnonzero(fresh), append=len(rows)),)
    return results if len(results) > 1 else results[0]


def numpy__setxor1d(ar1, ar2):
    both = np.sort(np.concatenate((np.unique(ar1), np.unique(ar2))))
    differs = np.ones(len(both) + 1, bool)
    differs[1:-1] = both[1:] != both[:-1]
    return both[differs[1:] & differs[:-1]]


# Bits


def numpy__packbits(a, /, axis=None):
    if np.issubdtype(np.asarray(a).dtype, np.inexact):
        raise TypeError("Expected an input array of integer or boolean data type")
    packed = prelude.pack_bits(np.ravel(a) if axis is None else np.moveaxis(a, axis, -1))
    return packed if axis is None else np.moveaxis(packed, -1, axis)


def numpy__unpackbits(a, /, axis=None):
    if np.asarray(a).dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    packed = np.ravel(a) if axis is None else np.moveaxis(a, axis, -1)
    bits = (packed[..., None] & np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)) != 0
    bits = bits.astype(np.uint8).reshape(*packed.shape[:-1], 8 * packed.shape[-1])
    return bits if axis is None else np.moveaxis(bits, -1, axis)


# Kinds of numbers


def numpy__isscalar(element):
    return isinstance(element, (int, float, complex, str, np.generic))


def numpy__isreal(x):
    return np.imag(x) == 0


def numpy__iscomplex(x):
    return np.imag(np.asarray(x)) != 0


def numpy__isrealobj(x):
    return not np.iscomplexobj(x)
