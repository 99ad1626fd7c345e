"""An extended Kalman filter on tiny float32 matrices: a robot's pose from ranges to 3 beacons."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 20, "large": 100_000}


def inputs(rng, n):
    phase = 0.01 * np.arange(n + 2)
    path = np.column_stack((20 + 10 * np.sin(phase), 20 + 5 * np.sin(2 * phase)))
    dx, dy = np.diff(path, axis=0).T
    heading = np.unwrap(np.arctan2(dy, dx))
    odometry = np.column_stack((np.hypot(dx, dy)[:-1], np.diff(heading)))
    beacons = np.array([[0, 0], [40, 5], [15, 40]])
    ranges = np.linalg.norm(path[1:-1, None] - beacons, axis=2)
    readings = rng.normal(odometry, 0.02), rng.normal(ranges, 0.2)
    model = beacons, np.append(path[0], heading[0]), 0.0004 * np.eye(3), 0.04 * np.eye(3)
    return tuple(x.astype(np.float32) for x in (*readings, *model))


def kernel(odometry, ranges, beacons, start, q, r):
    x, p, track = start, np.eye(3, dtype=np.float32), []
    for (distance, turn), z in zip(odometry, ranges):
        dx, dy = distance * np.cos(x[2]), distance * np.sin(x[2])
        f = np.array([[1, 0, -dy], [0, 1, dx], [0, 0, 1]], np.float32)
        x = x + np.array([dx, dy, turn])
        p = f @ p @ f.T + q
        offsets = x[:2] - beacons
        expected = np.sqrt((offsets**2).sum(axis=1))
        h = np.zeros((3, 3), np.float32)
        h[:, :2] = offsets / expected[:, None]
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + r)
        x = x + gain @ (z - expected)
        p = p - gain @ h @ p
        track.append(x)
    return np.stack(track)


def by_hand(odometry, ranges, beacons, start, q, r):
    def product(a, b, out, inner):
        for i in range(3):
            for j in range(3):
                total = a[i, 0] * b[0, j]
                for k in range(1, inner):
                    total += a[i, k] * b[k, j]
                out[i, j] = total

    def square():
        return np.empty((3, 3), np.float32)

    x, p, miss = start.copy(), np.eye(3, dtype=np.float32), np.empty(3, np.float32)
    h, ht, ph, hp, s = square(), square(), square(), square(), square()
    adjugate, gain, track = square(), square(), np.empty((len(ranges), 3), np.float32)
    for t in range(len(ranges)):
        dx, dy = odometry[t, 0] * np.cos(x[2]), odometry[t, 0] * np.sin(x[2])
        x[0], x[1], x[2] = x[0] + dx, x[1] + dy, x[2] + odometry[t, 1]
        for j in range(3):
            p[0, j] -= dy * p[2, j]
            p[1, j] += dx * p[2, j]
        for i in range(3):
            p[i, 0] += q[i, 0] - dy * p[i, 2]
            p[i, 1] += q[i, 1] + dx * p[i, 2]
            p[i, 2] += q[i, 2]
            east, north = x[0] - beacons[i, 0], x[1] - beacons[i, 1]
            expected = np.sqrt(east * east + north * north)
            h[i, 0] = ht[0, i] = east / expected
            h[i, 1] = ht[1, i] = north / expected
            miss[i] = ranges[t, i] - expected
        product(p, ht, ph, 2)
        product(h, p, hp, 2)
        product(h, ph, s, 2)
        a, b, c = s[0, 0] + r[0, 0], s[0, 1] + r[0, 1], s[0, 2] + r[0, 2]
        d, e, f = s[1, 0] + r[1, 0], s[1, 1] + r[1, 1], s[1, 2] + r[1, 2]
        u, v, w = s[2, 0] + r[2, 0], s[2, 1] + r[2, 1], s[2, 2] + r[2, 2]
        adjugate[0, 0], adjugate[0, 1], adjugate[0, 2] = e * w - f * v, c * v - b * w, b * f - c * e
        adjugate[1, 0], adjugate[1, 1], adjugate[1, 2] = f * u - d * w, a * w - c * u, c * d - a * f
        adjugate[2, 0], adjugate[2, 1], adjugate[2, 2] = d * v - e * u, b * u - a * v, a * e - b * d
        scale = np.float32(1) / (a * adjugate[0, 0] + b * adjugate[1, 0] + c * adjugate[2, 0])
        product(ph, adjugate, gain, 3)
        for i in range(3):
            k0, k1, k2 = gain[i, 0] * scale, gain[i, 1] * scale, gain[i, 2] * scale
            track[t, i] = x[i] = x[i] + (k0 * miss[0] + k1 * miss[1] + k2 * miss[2])
            for j in range(3):
                p[i, j] -= k0 * hp[0, j] + k1 * hp[1, j] + k2 * hp[2, j]
    return track


def with_jax(odometry, ranges, beacons, start, q, r):
    def step(state, now):
        (x, p), ((distance, turn), z) = state, now
        dx, dy = distance * jnp.cos(x[2]), distance * jnp.sin(x[2])
        f = jnp.array([[1, 0, -dy], [0, 1, dx], [0, 0, 1]], jnp.float32)
        x, p = x + jnp.array([dx, dy, turn]), f @ p @ f.T + q
        offsets = x[:2] - beacons
        expected = jnp.sqrt((offsets**2).sum(axis=1))
        h = offsets / expected[:, None]
        a, b, c = h @ p[:2, :2] @ h.T + r
        adjugate = jnp.stack((jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)), axis=1)
        gain = p[:, :2] @ h.T @ adjugate / (a @ adjugate[:, 0])
        x = x + gain @ (z - expected)
        return (x, p - gain @ (h @ p[:2])), x

    return lax.scan(step, (start, jnp.eye(3, dtype=jnp.float32)), (odometry, ranges))[1]
