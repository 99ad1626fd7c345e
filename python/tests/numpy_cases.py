"""A use of every supported name of NumPy, `math` and the builtins."""

from numpy_oracle import FLOATS, INTEGERS, REALS, Case, cases

SIGNS = dict(
    zip(
        "+ - * / // % & | ^ << >> < <= > >= == != @".split(),
        """add subtract multiply divide floor_divide mod bitwise_and bitwise_or bitwise_xor
        left_shift right_shift less less_equal greater greater_equal equal not_equal
        matmul""".split(),
    )
)


def each(template, names, **options):
    return [Case(template.replace("$", name), **options) for name in names.split()]


UFUNCS = [
    *each(
        "np.$(x)",
        """negative positive abs absolute fabs sign square sqrt floor ceil trunc fix rint invert
        bitwise_not bitwise_invert logical_not bitwise_count isnan isinf isfinite signbit conj
        conjugate degrees rad2deg radians deg2rad isposinf isneginf modf nan_to_num real imag""",
        dtypes=REALS,
    ),
    *each(
        "np.$(x)",
        """abs sign square sqrt rint conj reciprocal real imag angle nan_to_num isnan exp exp2 log
        log2 log10 sin cos tan sinh cosh tanh""",
        dtypes=("complex64", "complex128"),
        exact=False,
    ),
    *each(
        "np.$(x)",
        """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin asin arccos acos arctan atan
        sinh cosh tanh arcsinh asinh arccosh acosh arctanh atanh""",
        dtypes=REALS,
        exact=False,
    ),
    *each(
        "np.$(x, y)",
        """add subtract multiply divide true_divide floor_divide mod remainder fmod divmod
        bitwise_and bitwise_or bitwise_xor left_shift bitwise_left_shift right_shift
        bitwise_right_shift logical_and logical_or logical_xor equal not_equal less less_equal
        greater greater_equal copysign heaviside isclose allclose array_equal""",
    ),
    *each("np.$(x, y)", "minimum maximum fmin fmax", exact=False),
    *each("np.$(x, y)", "power pow float_power", dtypes=REALS, exact=False),
    Case("x ** y", dtypes=("float64", "complex128"), exact=False, special=False),
    *each("np.$(x, y)", "arctan2 atan2 hypot logaddexp logaddexp2", exact=False),
    *each("np.$(x, y)", "gcd lcm", dtypes=INTEGERS, special=False),
    *each(
        "np.$.reduce(m)",
        "add subtract maximum logical_or bitwise_xor fmin",
        exact=False,
    ),
    *each("np.$.accumulate(m, axis=1)", "add subtract minimum logical_and", exact=False),
    *each("np.$.reduceat(m, ids % 3)", "add maximum", exact=False),
    *each("np.$.outer(x, w)", "add less"),
    *each("np.$.at(v, ids, v[0]); v", "add multiply maximum subtract", exact=False),
    *cases(
        "np.reciprocal(x)\nnp.sinc(x)\nnp.angle(x, deg=True)",
        dtypes=FLOATS,
        exact=False,
    ),
    *cases(
        """
        np.add.at(m, ids, m[0]); m
        np.add.at(m, (ids, 0), 1); m
        np.add(m, w, out=m)
        np.multiply(v, 2, v); v
        np.divide(v, u, out=np.zeros(len(v)), where=u != 0)
        np.add(x, y, dtype=np.float64)
        np.add.reduce(t, axis=(0, 2), keepdims=True) == 0
        np.where(mask, x, y)
        np.where(mask, x, 0.5)
        np.where(m)
        np.select([v > 1, u > 1], [v, u], 3)
        np.isclose(x, y, rtol=0.3, atol=1, equal_nan=True)
        np.array_equal(x, x, equal_nan=True)
        np.nan_to_num(x, nan=1.0, posinf=2.0, neginf=3.0)
        x.conj(), x.conjugate()
        """
    ),
    *cases(
        """
        np.clip(x, y, 3)
        np.clip(x, i, j)
        x.clip(max=f)
        np.round(x), np.around(x, 1), x.round(i)
        """,
        dtypes=(*INTEGERS, *FLOATS * 3),
        exact=False,
        special=False,
    ),
]

OPERATORS = [
    *each("x $ y", "+ - * / // % & | ^ << >> == != < <= > >="),
    *each("x $ a", "+ * / // % & >> == <"),
    *each("x // $", "7 -3 i y.max()", dtypes=("int8", "uint8", "int16", "uint16", "int32")),
    *each("a $ x", "- / <="),
    *each("a $ b", "+ - * / // % & | ^ >> == != < <= > >="),
    *each("c $ d", "+ - * / // % >>"),
    *each("c $ f", "== < >="),
    *each("f $ g", "/ // %"),
    *each("z $ f, z $ z", "+ * / ==", exact=False),
    *each("m $= w; m", "+ - * / // % & <<"),
    *each("v $= a; v", "+ * /"),
    *each("x ** $", "0 1 2 3 0.5 -1 2.5", exact=False),
    *each("f ** $", "2 0.5 -1 g i", exact=False),
    *cases(
        """
        -x, +x
        ~x
        not x
        -a, +a, not a
        ~c
        c << k
        c ** k
        2.0 ** -k, 10 ** -3, 2 ** 63 - 1
        x * 1j, x + z
        i in v, i not in (1, 2, j)
        (i, j) < (h, 2), (i, j) == (h, 2), x.shape == y.shape
        np.uint64(k) * 0x9E3779B97F4A7C15, k & 0xFFFFFFFFFFFFFFFF
        v[1:] += v[:-1]; v
        """
    ),
]

PYTHON = [
    *each("$(a)", "abs bool int float complex round"),
    *each(
        "math.$(a)",
        """sqrt fabs degrees radians isnan isinf isfinite floor ceil trunc cbrt exp exp2 expm1 log
        log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma
        lgamma""",
        exact=False,
    ),
    *each("math.$(f, g)", "pow fmod atan2 copysign hypot log isclose", exact=False),
    *each("cmath.$(z)", "sqrt exp log sin cos phase polar", exact=False),
    Case("cmath.rect(k, i * cmath.pi / cmath.e)", exact=False),
    *each("math.$(i + 20, j)", "comb perm gcd lcm"),
    *cases(
        """
        math.factorial(i * 4)
        math.isqrt(c)
        math.isclose(f, g, rel_tol=0.5, abs_tol=0.25)
        math.e, math.inf, math.nan, math.pi, math.tau
        np.e, np.euler_gamma, np.inf, np.nan, np.pi, float("-inf"), np.True_, np.False_
        min(f, g), max(f, g, 1.0), min(c, d), max((i, j))
        min((i, f), (j, g))
        divmod(a, b)
        round(f, k), round(i * 25, j)
        pow(c, k), pow(c, 1000 + k, d)
        c.bit_length(), c.bit_count(), f.is_integer()
        complex(f, g), z.real, z.imag, z.conjugate()
        bool(x), int(), float(), complex()
        x.item()
        """
    ),
    *cases("math.dist(v, u)\nabs(z), z ** 3\nmin(v), max(v)", dtypes=FLOATS, exact=False),
    Case("abs(complex(f, g)) / (abs(f) + abs(g) + 1e-320)", exact=False),
    *cases("int(v[0]), float(v[0]), abs(v[0])", dtypes=REALS),
]

SUBSCRIPTS = cases(
    """
    v[i]
    v[i:j]
    v[i:j:h]
    v[c:d]
    v[::h], v[i::-1], v[:i:-2]
    v[1:] + v[:-1], v[2:] + v[1:-1]
    m[i, j], m[i][j]
    t[i, ..., None, ::-1], t[..., j], t[np.newaxis]
    t[t.real > 0], v[v.real > 0]
    m[v.real > 0]
    m[:, w.real > 0]
    t[0, w.real > 0], t[0, :, t[0, 0].real > 0]
    v[ids], m[grid]
    m[ids, ids]
    m[[0, -1]], m[:, [0]]
    t[ids, :, 0], t[:, ids, 0]
    t[grid, None, ids]
    m[np.ix_(ids, ids)]
    v[i] = k; v
    v[i:j] = 1; v
    v[::-1] = v; v
    m[:, i] = v; m
    m[i:] = m[0]; m
    m[0] = [1]; m
    m[m.real > 0] = 0; m
    m[v.real > 0] = m[0]; m
    m[:, w.real > 0] = 1; m
    m[m.real > 0] = m[m.real > 0][::-1]; m
    v[ids] = ids > 0; v
    v[ids] += v[0]; v
    m[ids, 1:] = m[0, 1:]; m
    t[ids, :, 0] = t[0, :, 0]; t
    view = m[::-1].T; view[0][ids] = 1; m
    """
) + cases("v[0] = c; v\nv[0] = f; v", dtypes=("bool", "int8", "int64", "uint8", *FLOATS))

CREATION = [
    *each(
        "np.$(k), np.$([k, 1]), np.zeros(1, np.$)",
        """bool bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64
        complex64 complex128 byte short intc int_ intp long ubyte ushort uintc uint uintp half
        single double csingle cdouble""",
    ),
    *each(
        "np.issubdtype(x.dtype, np.$)",
        "number integer signedinteger unsignedinteger inexact floating complexfloating float32",
    ),
    *cases(
        """
        np.zeros(i), np.ones((k, n), int), np.zeros(k, "f4"), np.ones(x.shape, x.dtype)
        np.empty((k, 2)).shape, np.ndarray(k, np.int8).size, np.empty_like(x).shape
        np.full((k, 2), a), np.full(k, 1.5, dtype=np.int32), np.full(m.shape, w)
        np.zeros_like(x), np.ones_like(x, dtype=bool), np.full_like(x, 3, shape=(k,))
        np.array(x), np.asarray(x), np.asanyarray(x), np.copy(x), x.copy()
        np.array([[i, f], [1, True]]), np.array([v, u]), np.array([]), np.array(i, ndmin=2)
        np.array([c], dtype=np.int16)
        np.ascontiguousarray(m), np.asfortranarray(m)
        x.astype(bool), np.astype(v, np.complex128), x.astype(np.float32)
        np.arange(i), np.arange(i, j), np.arange(k, dtype=np.float32)
        np.arange(i, j, h)
        np.arange(i, j, 0.3)
        np.linspace(i, j, k), np.linspace(0, 1, n, endpoint=False), np.linspace(i, j, k, dtype=int)
        np.linspace(i, j, k, retstep=True)[0]
        np.eye(k), np.eye(k, n, i, dtype=x.dtype), np.identity(k), np.tri(k, n, i)
        np.diag(v, i), np.diag(m, i)
        np.triu(m, i), np.tril(t), np.triu(v)
        np.diag_indices(k), np.triu_indices(k, i), np.tril_indices(k, i, n)
        np.meshgrid(v, w), np.meshgrid(v, w, u, indexing="ij", sparse=True)
        np.mgrid[0:k, 1:n:2], np.mgrid[0:1:5j], np.ogrid[0:k, 0:n], np.indices((k, n))
        np.r_[v, 1, u], np.r_[0:k], np.c_[v, u]
        m.fill(k); m
        np.copyto(m, w); m
        np.fill_diagonal(m, k); m
        x.dtype == np.float32, x.dtype.kind == "f", x.dtype.itemsize, x.dtype.type(1)
        np.zeros(1, np.result_type(x, y, 1.0))
        np.zeros(1, np.promote_types(x.dtype, np.dtype("i2")))
        np.iinfo(x.dtype).min, np.iinfo(x.dtype).bits, np.iinfo(np.int32).max
        np.finfo(x.dtype).eps, np.finfo(x.dtype).max, np.finfo(float).tiny
        np.iscomplexobj(x), np.isscalar(x)
        x.T, x.shape, x.ndim, x.size, x.itemsize, x.nbytes, x.real, x.imag, m.mT
        np.shape(x), np.ndim(x), np.size(x), np.size(m, 1), np.float32("-inf")
        np.vander(v, k), np.vander(v[:4], increasing=True)
        np.triu_indices_from(m), np.tril_indices_from(m, i)
        """
    ),
    *cases("x.astype(np.int16), x.astype(int)", special=False),
    *each("np.$(i)", "hanning hamming blackman", exact=False),
    *cases("np.logspace(i, j, k, base=2.0)", exact=False),
    *cases("v.astype(np.float32).view(np.uint32) >> 23", dtypes=INTEGERS),
    Case("m.view(np.int32), v[1:].view(np.float32)", dtypes=("uint32",), special=False),
]

SHAPES = cases(
    """
    np.reshape(x, -1), x.reshape(1, -1), m.reshape(m.shape[::-1], order="F")
    x.reshape(i, j)
    view = v.reshape(-1, 1); view[0, 0] = 1; v
    np.ravel(x), x.ravel(), x.flatten("F")
    np.transpose(x), t.transpose(1, 2, 0), np.permute_dims(t, (0, 2, 1))
    np.swapaxes(t, 0, -1), m.swapaxes(0, 1), np.moveaxis(t, 0, -1), np.moveaxis(t, (0, 1), (2, 0))
    np.squeeze(m, axis=1)
    np.append(v, [0, 1])[:, None].squeeze()
    m[:, None].squeeze(1), np.expand_dims(x, 0), np.expand_dims(m, (0, -1))
    np.atleast_1d(x), np.atleast_2d(x), np.atleast_3d(x)
    np.broadcast_to(y, (k,) + x.shape)
    np.lib.stride_tricks.sliding_window_view(v, k)
    np.diagonal(t.real[::-1], i, 2, 1).T, m.imag[1:].ravel(), np.broadcast_to(m, m.shape).ravel()
    t.T.ravel("F"), np.asarray(t, order="F")[0], np.asarray(m, order="C"), np.einsum("iji->ji", t)
    np.flip(x), np.flip(t, 1), np.flipud(m), np.fliplr(m)
    np.rot90(m), np.rot90(m, 2), np.rot90(m, -1)
    np.concatenate((v, w, [1])), np.concat([m, m], axis=1), np.concatenate((m, p), axis=None)
    np.concatenate((m, p))
    np.append(x, y), np.append(v, 1), np.append(m, [w], axis=0)
    np.stack((x, x)), np.stack([v, u], axis=-1)
    np.stack(m, axis=1)
    np.vstack((m, w)), np.hstack((v, 1, w)), np.hstack((m, m)), np.dstack((m, m))
    np.column_stack((v, m))
    np.split(v, 3)
    np.split(m, [1, i], axis=1), np.array_split(v, 3), np.vsplit(m, [1]), np.hsplit(m, [1])
    np.repeat(x, k), m.repeat(k, axis=0), np.repeat(m, 2, axis=1)
    np.repeat(m, np.arange(m.shape[1]) % 3, axis=1)
    np.tile(x, k), np.tile(m, (2, 1, k))
    np.roll(x, i), np.roll(m, (i, j), axis=(0, 1)), np.roll(t, i, axis=-1)
    np.pad(m, k), np.pad(m, ((1, k), (n, 0)), constant_values=(1, 0))
    np.pad(m, (k, n), mode="edge"), np.pad(m, (k, n), mode="wrap")
    np.pad(m, k, mode="reflect"), np.pad(m, k, mode="symmetric")
    np.delete(v, i), np.delete(m, ids, axis=0)
    np.insert(v, i, 1), np.insert(m, 0, v, axis=1)
    """
)

REDUCTIONS = [
    *each(
        "np.$(x), np.$(t, axis=1), np.$(t, axis=(0, 2), keepdims=True)",
        "sum nansum min max all any count_nonzero",
        exact=False,
    ),
    *each(
        "np.$(x), np.$(m, axis=0), np.$(m, axis=-1, keepdims=True)",
        "amin amax nanmin nanmax ptp argmin argmax nanargmin nanargmax",
        dtypes=REALS,
        exact=False,
    ),
    *each(
        "np.$(x), np.$(m, axis=0), np.$(m, axis=-1, keepdims=True)",
        "mean nanmean var nanvar std nanstd",
        dtypes=("bool", "uint8", "int32", *FLOATS, "complex64"),
        exact=False,
    ),
    *each("np.$(v[:9]), np.$(t, axis=2)", "prod nanprod cumprod nancumprod", exact=False),
    *each("np.$(x), np.$(t, axis=1), np.$(m, axis=-1)", "cumsum nancumsum", exact=False),
    *each(
        "m[:5].$(axis=0)",
        "sum prod min max all any mean var std cumsum cumprod",
        exact=False,
    ),
    *each("m.$(axis=0), m.$(keepdims=True)", "argmin argmax", dtypes=REALS),
    *each(
        "np.$(v), np.$(m, axis=0, keepdims=True)",
        "median nanmedian",
        dtypes=REALS,
        exact=False,
    ),
    *each(
        "np.$(v, 0.3), np.$(m, [0.5, 1], axis=1)",
        "quantile percentile",
        dtypes=FLOATS,
        exact=False,
        special=False,
    ),
    *each(
        "np.$(v, 0.3)",
        "nanquantile nanpercentile",
        dtypes=FLOATS,
        exact=False,
        special=False,
    ),
    *cases(
        """
        np.sum(x, dtype=np.complex128), np.max(v, initial=1), np.sum(v, initial=1)
        np.var(m, axis=1, ddof=1)
        np.sum(x, where=mask), np.mean(m, axis=0, where=w != 0), np.max(x, where=mask, initial=1)
        np.std(m, axis=0, where=w != 0), np.var(x, where=mask)
        np.ediff1d(m * 1)
        out = np.zeros(len(m), complex); np.sum(m, axis=1, out=out); out
        np.average(m), np.average(m, axis=1, weights=np.abs(w) + 1.0)
        np.average(v, weights=u)
        np.diff(v), np.diff(m, 2, axis=0), np.diff(v, prepend=0, append=u)
        np.gradient(v), np.gradient(m, 0.5), np.gradient(m, axis=1)
        np.trapezoid(m), np.trapezoid(v, u), np.trapezoid(m, dx=0.5, axis=0)
        np.cov(v), np.cov(v, u, bias=True), np.cov(np.vstack((m.T, v, u)).T, rowvar=False)
        np.corrcoef(np.append(v, [0, 1]), np.append(u, [1, 0]))
        """,
        exact=False,
        special=False,
    ),
]

ORDER = [
    *cases(
        """
        np.sort(v), np.sort(t, axis=1), np.sort(m, axis=None)
        m.sort(axis=0); m
        np.argsort(v, kind="stable"), t.argsort(axis=0, kind="stable"), np.lexsort((v, u))
        np.searchsorted(np.sort(v), x), np.sort(v).searchsorted(u, side="right")
        np.partition(v, i)[i], np.sort(np.partition(m, (0, -1), axis=0)[1:], axis=0)
        np.sort(v[np.argpartition(v, k)[:k]]), np.sort(m.argpartition(i))
        v.partition(k); v[:k].sort(); v[k + 1 :].sort(); v
        np.unique(x)
        np.unique(m, return_index=True, return_inverse=True, return_counts=True)
        np.isin(x, v), np.isin(v, [1, 2], invert=True)
        np.nonzero(t), v.nonzero(), np.flatnonzero(x), np.argwhere(m)
        np.compress(u > 0, m, axis=0), np.ravel_multi_index((k, np.abs(ids)), (6, 9))
        np.take(x, ids), m.take(grid, axis=0)
        np.take(v, ids * 3, mode="wrap"), np.take(v, ids * 3, mode="clip")
        np.take_along_axis(m, np.argsort(m, axis=1, kind="stable"), axis=1)
        np.put_along_axis(m, np.argmax(m, axis=1, keepdims=True), 1, axis=1); m
        np.unravel_index(k, m.shape), np.unravel_index(np.abs(ids), (3, 20))
        """,
        dtypes=REALS,
        exact=False,
    ),
    *cases(
        """
        np.union1d(v, w), np.intersect1d(v, w), np.setdiff1d(v, w)
        np.digitize(x, np.sort(v)), np.digitize(x, np.sort(v)[::-1], right=True)
        np.bincount(ids)
        np.bincount(np.abs(ids), minlength=k), np.bincount(np.abs(ids), ids * 0.5)
        np.histogram(x), np.histogram(v, k + 1, (0, 3), weights=u * 1.0)
        np.histogram(x, [-1, 0.5, 2, 4], density=True)
        np.histogram(v, [0, 1, 1, 3], weights=u * 1.0)
        np.histogram(v, i)
        np.interp(x, np.sort(v), u), np.interp(x, [0, 1, 3], [1, 0, 2], left=-1, right=f)
        """,
        dtypes=(*INTEGERS, *FLOATS * 3),
        exact=False,
        special=False,
    ),
    *each(
        'np.$(v, w, "full"), np.$(v, w, "same"), np.$(v, w, "valid")',
        "convolve correlate",
        exact=False,
        special=False,
    ),
]

ALGEBRA = [
    *cases(
        """
        m @ p, v @ m, m @ w, v @ u
        t @ p.T, w @ t, np.matmul(t, t.mT)
        m @ m
        np.dot(m, p), v.dot(u), np.dot(x, 2), np.dot(m, t)
        np.vdot(m, m), np.inner(m, m), np.inner(m, w), np.outer(x, w)
        np.tensordot(t, p), np.tensordot(t, m, axes=([1, 0], [1, 0]))
        np.kron(m[:5], p), np.kron(v, p)
        np.cross(m[:, [0, 1, -1]], w[[0, -1, 1]]), np.cross([i, j], [h, 2])
        np.diagonal(t, i, 0, 2), m.diagonal(), np.trace(m, i), t.trace()
        np.polyval(np.append(v[:4], 1), w)
        np.einsum("ij,jk->ik", m, p), np.einsum("ij,j", m, w), np.einsum("i,i", v, u)
        np.einsum("ii", s), np.einsum("ii->i", s), np.einsum("ijk->kj", t)
        np.einsum("...j,...j->...", m, w), np.einsum("bij,bkj->bik", t, t)
        np.einsum("i,ij,jk->k", v, m, p, optimize=False)
        np.linalg.norm(x), np.linalg.norm(m, axis=1), np.linalg.norm(m, "fro", keepdims=True)
        np.linalg.norm(v, 1), np.linalg.norm(v, np.inf), np.linalg.norm(v, 3), np.linalg.norm(v, 0)
        np.linalg.norm(m, 1), np.linalg.norm(m, np.inf)
        """,
        exact=False,
        special=False,
    ),
    *cases(
        """
        np.linalg.inv(s), np.linalg.inv(np.stack((s, s[::-1])))
        np.linalg.solve(s[::-1], v[:9]), np.linalg.solve(s, m[:9])
        np.linalg.matrix_power(s, k), np.linalg.matrix_power(s, -2)
        np.linalg.inv(s * (k % 2))
        """,
        dtypes=("int32", *FLOATS, "complex128"),
        exact=False,
        special=False,
    ),
    *cases(
        """
        np.linalg.det(s[::-1]), np.linalg.slogdet(s[::-1]), np.linalg.det(np.stack((s, s)))
        np.linalg.cholesky(s * i)
        """,
        dtypes=("int32", *FLOATS),
        exact=False,
    ),
]

PRODUCTS = cases(
    """
    np.linalg.multi_dot((v, m, p)), np.linalg.multi_dot([m.T, m, w]), np.matrix_transpose(t)
    np.vecdot(m, w), np.vecdot(m, m, axis=0), np.matvec(m, w), np.vecmat(v, m)
    np.polyadd(v, w), np.polysub(v, [1, 2]), np.polymul(v, w)
    np.polyder(v), np.polyder(v, 2), np.polyint(v)
    """,
    exact=False,
    special=False,
)

# Vectors are compared through what does not depend on their signs.
FACTORS = cases(
    """
    np.linalg.qr(m[:, :1] + 9.5), np.linalg.qr(s, "complete"), np.linalg.qr(s[:2], mode="r")
    np.linalg.eigvalsh(s), np.linalg.eigvalsh(np.triu(s), "U"), np.linalg.eigh(np.stack((s, s)))[0]
    out = np.linalg.eigh(s); out[1] / out[0] @ out[1].T
    out = np.linalg.svd(s[:3], full_matrices=False); out[0] / out[1] @ out[2]
    np.linalg.svdvals(t / 16), np.linalg.svd(s, compute_uv=False), np.linalg.svd(m)[0].shape
    np.linalg.norm(m, 2), np.linalg.norm(t, "nuc", (0, 2), True), np.linalg.norm(s, -2)
    np.linalg.pinv(s[:3]), np.linalg.cond(s), np.linalg.lstsq(s[:, :2], s[:, -1] + 1)
    np.linalg.matrix_rank(s), np.linalg.matrix_rank(t, 0.7071), np.linalg.matrix_rank(v)
    np.polyfit(np.arange(len(v) + 3), np.append(v, [1, 0, 1]), 1)
    """,
    dtypes=("int32", *FLOATS),
    exact=False,
    special=False,
)

FOURIER = [
    *each(
        'np.fft.$(v / 16), np.fft.$(m / 16, i, 0, "ortho"), np.fft.$(t / 16, norm="forward")',
        "fft ifft rfft irfft",
        exact=False,
        special=False,
    ),
    *each(
        "np.fft.$(t / 256), np.fft.$(t / 256, (k, 4), (2, 0))",
        "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn",
        exact=False,
        special=False,
    ),
    *cases(
        """
        np.fft.fftshift(m), np.fft.ifftshift(t, 1), np.fft.fftshift(t, (0, 2))
        np.fft.fftfreq(k), np.fft.fftfreq(k + 1, 0.1), np.fft.rfftfreq(k, 2)
        """
    ),
]

COMPOSITES = [
    *cases(
        """
        np.block([[m, m[:, :1]], [w, 1]]), np.block([v, 2, v]), np.diagflat(m[:2], i)
        np.resize(x, (k, n)), np.resize(v, i)
        np.trim_zeros(v), np.trim_zeros(v, "f"), np.trim_zeros(v, "b")
        np.broadcast_shapes(x.shape, y.shape, 1), np.diag_indices_from(s), np.dsplit(t, [1])
        np.extract(mask, x), np.choose(ids % 3, (ids, 2, v[0]))
        np.choose(ids, [1.5, 2.5, 3.5])
        np.choose(ids[:, None], m), np.choose(ids, v)
        np.broadcast_shapes((), x.shape), np.broadcast_shapes(k, (n, 1))
        np.put(m, ids, w[:1] != 0); m
        np.put(v, ids, [1, 0]); v
        np.putmask(m, m != 0, w); m
        np.putmask(v, u != 0, 1); v
        np.isreal(x), np.iscomplex(x), np.isrealobj(x)
        """
    ),
    *cases(
        """
        np.unique(m, axis=0), np.unique(t > 0, True, True, True, axis=1), np.unique(v, axis=0)
        np.setxor1d(v, w), np.isin(np.unique(v), np.unique(w), True)
        np.searchsorted(v, x, sorter=np.argsort(v)), np.any(x, where=mask), x.all(where=mask)
        np.piecewise(v, [v < 1, u > 2], [lambda view: view * 2, 1, np.abs])
        np.vectorize(max)(v, v[::-1]), np.vectorize(lambda view: view / 2, [float])(m)
        np.vectorize(abs)(i) + 0
        np.histogram_bin_edges(v, k + 1), np.histogram2d(v, u, 3)
        """,
        dtypes=(*INTEGERS, *FLOATS * 3),
        exact=False,
        special=False,
    ),
    *cases(
        "np.packbits(x), np.packbits(m, axis=0), np.packbits(m, 1)",
        dtypes=("bool", "uint8", "int16"),
    ),
    Case("np.unpackbits(x), np.unpackbits(m, axis=0)", dtypes=("uint8",)),
    *cases(
        "np.bartlett(i), np.geomspace(k + 1, 50, n)\nnp.unwrap(m), np.unwrap(m, 4.0, 0)",
        dtypes=FLOATS,
        exact=False,
        special=False,
    ),
]

CASES = UFUNCS + OPERATORS + PYTHON + SUBSCRIPTS + CREATION + SHAPES + REDUCTIONS + ORDER + ALGEBRA
CASES += PRODUCTS + FACTORS + FOURIER + COMPOSITES
