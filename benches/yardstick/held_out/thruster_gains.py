"""Tiny float32 matrices carried backwards: a regulator's gains for 6 states and 3 thrusters."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 20, "large": 40_000}


def inputs(rng, n):
    motions = np.eye(6) + 0.2 * np.eye(6, k=3) + rng.normal(0, 0.02, (n, 6, 6))
    thrust = np.vstack((0.02 * np.eye(3), 0.2 * np.eye(3))) + rng.normal(0, 0.01, (6, 3))
    costs = np.diag((1, 1, 1, 0.2, 0.2, 0.2)), 0.5 * np.eye(3)
    return tuple(x.astype(np.float32) for x in (motions, thrust, *costs))


def kernel(motions, b, q, r):
    p, gains = q, np.empty((len(motions), *b.T.shape), np.float32)
    for t in reversed(range(len(motions))):
        a = motions[t]
        gain = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)
        p = q + a.T @ p @ (a - b @ gain)
        p = (p + p.T) / 2
        gains[t] = gain
    return gains


def by_hand(motions, b, q, r):
    def product(a, b, out, rows, inner, columns):
        for i in range(rows):
            for j in range(columns):
                total = np.float32(0)
                for k in range(inner):
                    total += a[i, k] * b[k, j]
                out[i, j] = total

    single = np.float32
    p, bt, gains = q.copy(), b.T.copy(), np.empty((len(motions), 3, 6), single)
    bp, bpa, s = np.empty((3, 6), single), np.empty((3, 6), single), np.empty((3, 3), single)
    closed, work = np.empty((6, 6), single), np.empty((6, 6), single)
    for t in range(len(motions) - 1, -1, -1):
        a, gain = motions[t], gains[t]
        product(bt, p, bp, 3, 6, 6)
        product(bp, b, s, 3, 6, 3)
        product(bp, a, bpa, 3, 6, 6)
        xx, xy, xz = s[0, 0] + r[0, 0], s[0, 1] + r[0, 1], s[0, 2] + r[0, 2]
        yy, yz, zz = s[1, 1] + r[1, 1], s[1, 2] + r[1, 2], s[2, 2] + r[2, 2]
        c00, c01, c02 = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        c11, c12, c22 = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        scale = single(1) / (xx * c00 + xy * c01 + xz * c02)
        for j in range(6):
            x, y, z = bpa[0, j] * scale, bpa[1, j] * scale, bpa[2, j] * scale
            gain[0, j] = c00 * x + c01 * y + c02 * z
            gain[1, j] = c01 * x + c11 * y + c12 * z
            gain[2, j] = c02 * x + c12 * y + c22 * z
        product(b, gain, closed, 6, 3, 6)
        for i in range(6):
            for j in range(6):
                closed[i, j] = a[i, j] - closed[i, j]
        product(p, closed, work, 6, 6, 6)
        product(a.T, work, closed, 6, 6, 6)
        for i in range(6):
            for j in range(6):
                p[i, j] = q[i, j] + (closed[i, j] + closed[j, i]) * single(0.5)
    return gains


def with_jax(motions, b, q, r):
    def step(p, a):
        x, y, z = r + b.T @ p @ b
        adjugate = jnp.stack((jnp.cross(y, z), jnp.cross(z, x), jnp.cross(x, y)))
        gain = adjugate @ (b.T @ p @ a) / (x @ adjugate[0])
        p = q + a.T @ p @ (a - b @ gain)
        return (p + p.T) / 2, gain

    return lax.scan(step, q, motions, reverse=True)[1]
