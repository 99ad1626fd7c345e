"""Clustering, filters and small networks, against CPython."""

# ruff: noqa: B007, E731, E741

import numpy as np
import pytest
from conftest import check

rng = np.random.default_rng(1)


def baum_welch(obs, A, B, start, n_iter):
    T, N = len(obs), A.shape[0]
    for _ in range(n_iter):
        alpha = np.zeros((T, N))
        beta = np.ones((T, N))
        alpha[0] = start * B[:, obs[0]]
        for t in range(1, T):
            alpha[t] = alpha[t - 1].dot(A) * B[:, obs[t]]
        for t in range(T - 2, -1, -1):
            beta[t] = A.dot(B[:, obs[t + 1]] * beta[t + 1])
        gamma = alpha * beta
        gamma /= gamma.sum(axis=1)[:, None]
        xi = np.zeros((N, N))
        for t in range(T - 1):
            x = alpha[t][:, np.newaxis] * A * B[:, obs[t + 1]] * beta[t + 1]
            xi += x / x.sum()
        A = xi / gamma[:-1].sum(0).reshape((-1, 1))
        B = np.array([gamma[obs == k].sum(0) for k in range(B.shape[1])]).T / gamma.sum(0)[:, None]
    return A, B


def kmeans(X, k, max_iter=50):
    centers = X[:k]
    labels = None
    for _ in range(max_iter):
        d = ((X[:, None, :] - centers[None]) ** 2).sum(-1)
        labels = d.argmin(axis=1)
        new = np.array([X[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(new, centers):
            break
        centers = new
    return centers, labels


def region_query(X, i, eps):
    return np.where(np.linalg.norm(X - X[i], axis=1) <= eps)[0]


def dbscan(X, eps, min_pts):
    labels = np.zeros(len(X), np.int32)
    c = 0
    for i in range(len(X)):
        if labels[i] != 0:
            continue
        seeds = list(region_query(X, i, eps))
        if len(seeds) < min_pts:
            labels[i] = -1
            continue
        c += 1
        labels[i] = c
        k = 0
        while k < len(seeds):
            q = seeds[k]
            if labels[q] == -1:
                labels[q] = c
            elif labels[q] == 0:
                labels[q] = c
                more = region_query(X, q, eps)
                if more.size >= min_pts:
                    seeds += list(more)
            k += 1
    return labels


def gmm_em(X, mu, iters):
    n, d = X.shape
    K = len(mu)
    cov = np.array([np.eye(d)] * K)
    w = np.ones(K) / K
    history = []
    for _ in range(iters):
        R = np.empty((n, K))
        for k in range(K):
            diff = X - mu[k]
            m = np.einsum("ij,jk,ik->i", diff, np.linalg.inv(cov[k]), diff)
            R[:, k] = w[k] * np.exp(-0.5 * m) / np.sqrt((2 * np.pi) ** d * np.linalg.det(cov[k]))
        history.append(np.log(R.sum(1)).sum())
        R /= R.sum(1, keepdims=True)
        Nk = R.sum(0)
        w = Nk / n
        mu = R.T @ X / Nk[:, None]
        for k in range(K):
            diff = X - mu[k]
            cov[k] = (R[:, k] * diff.T) @ diff / Nk[k] + 1e-6 * np.identity(d)
    return w, mu, history


def sosfilt(sos, x):
    y = x.copy()
    for b0, b1, b2, _, a1, a2 in sos:
        z1 = z2 = 0.0
        for n, xn in enumerate(y):
            yn = b0 * xn + z1
            z1 = b1 * xn - a1 * yn + z2
            z2 = b2 * xn - a2 * yn
            y[n] = yn
    return y


def kalman(zs, dt):
    F = np.array([[1, dt], [0, 1]])
    H = np.array([[1.0, 0.0]])
    Q, R = 0.01 * np.eye(2), np.array([[0.5]])
    x, P = np.zeros((2, 1)), np.diag([10.0, 10.0])
    est = []
    for z in zs:
        x = F @ x
        P = F @ P @ F.T + Q
        if not np.isnan(z):
            K = P @ H.T @ np.linalg.inv(H @ P @ H.T + R)
            x = x + K @ (z - H @ x)
            P = (np.eye(2) - K @ H) @ P
        est.append(x.flatten())
    return np.vstack(est)


def fft(x):
    n = len(x)
    assert n & (n - 1) == 0, "length must be a power of two"
    a = x.astype(np.complex128)
    bits = n.bit_length() - 1
    for i in range(n):
        j = 0
        for b in range(bits):
            j |= ((i >> b) & 1) << (bits - 1 - b)
        if i < j:
            a[i], a[j] = a[j], a[i]
    size = 2
    while size <= n:
        half = size // 2
        w = np.exp(-2j * np.pi * np.arange(half) / size)
        for s in range(0, n, size):
            t = w * a[s + half : s + size]
            a[s + half : s + size] = a[s : s + half] - t
            a[s : s + half] += t
        size *= 2
    return a


def hampel(x, k=3, t0=3.0):
    y = np.copy(x)
    outliers = []
    for i in range(k, len(x) - k):
        window = x[i - k : i + k + 1]
        med = np.median(window)
        q1, q3 = np.percentile(window, [25, 75])
        if np.abs(x[i] - med) > t0 * (q3 - q1) / 1.349:
            y[i] = med
            outliers.append(i)
    return y, outliers


def spectrogram(x, nfft, hop):
    win = np.hanning(nfft)
    frames = 1 + (len(x) - nfft) // hop
    S = np.empty((frames, nfft // 2 + 1))
    for t in range(frames):
        S[t] = np.abs(np.fft.rfft(x[t * hop : t * hop + nfft] * win)) ** 2
    return 10 * np.log10(S + 1e-12)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def train_mlp(X, y, W1, b1, W2, b2, lr, epochs, batch):
    losses = []
    for epoch in range(epochs):
        for s in range(0, X.shape[0], batch):
            xb, yb = X[s : s + batch], y[s : s + batch]
            h = np.maximum(0, xb @ W1 + b1)
            z = h @ W2 + b2
            p = np.exp(z - z.max(axis=1, keepdims=True))
            p /= p.sum(axis=1, keepdims=True)
            loss = -np.log(p[np.arange(len(yb)), yb]).mean()
            p[range(len(yb)), yb] -= 1
            dh = p @ W2.T
            dh[h <= 0] = 0
            for param, grad in zip([W1, b1, W2, b2], [xb.T @ dh, dh.sum(0), h.T @ p, p.sum(0)]):
                param -= lr * grad / len(yb)
        losses.append(loss)
    return losses


def lstm(xs, W, U, b):
    H = U.shape[0]
    h = np.zeros(H, dtype=xs.dtype)
    c = np.zeros_like(h)
    hs = []
    for x in xs:
        i, f, o, g = np.split(x @ W + h @ U + b, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        hs.append(h)
    return np.stack(hs)


def conv_pool(x, weights):
    K = weights.shape[0]
    N, Ho, Wo = x.shape[0], x.shape[1] - K + 1, x.shape[2] - K + 1
    out = np.empty((N, Ho, Wo, weights.shape[3]), dtype=np.float32)
    for i in range(Ho):
        for j in range(Wo):
            out[:, i, j, :] = np.sum(
                x[:, i : i + K, j : j + K, :, np.newaxis] * weights[np.newaxis], axis=(1, 2, 3)
            )
    return out.reshape(N, Ho // 2, 2, Wo // 2, 2, -1).max(axis=(2, 4))


def correlation(data):
    N, M = data.shape
    stddev = np.std(data, axis=0)
    stddev[stddev <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(float(N)) * stddev
    corr = np.eye(M, dtype=data.dtype)
    for i in range(M - 1):
        corr[i + 1 : M, i] = corr[i, i + 1 : M] = data[:, i] @ data[:, i + 1 : M]
    return corr


def rolling(x, window, how="mean"):
    out = np.full(x.shape, np.nan)
    for i in range(window - 1, len(x)):
        chunk = x[i + 1 - window : i + 1]
        if how == "mean":
            out[i] = np.nanmean(chunk)
        elif how == "max":
            out[i] = np.nanmax(chunk)
        else:
            raise ValueError("unknown statistic: " + how)
    return out


def stochastic(*shape):
    m = rng.random(shape) + 0.1
    return m / m.sum(-1, keepdims=True)


def f32(*shape):
    return rng.random(shape, dtype=np.float32)


BLOBS = rng.normal(size=(60, 2)) * 0.4 + np.tile([[0, 0], [3, 3], [0, 4]], (20, 1))

CASES = [
    (baum_welch, rng.integers(0, 3, 30), stochastic(2, 2), stochastic(2, 3), stochastic(2), 4),
    (kmeans, BLOBS, 3),
    (dbscan, BLOBS, 0.5, 4),
    (gmm_em, BLOBS, BLOBS[:3].copy(), 5),
    (sosfilt, np.array([[0.2, 0.4, 0.2, 1, -0.4, 0.2], [1, 2, 1, 1, -0.5, 0.3]]), f32(50)),
    (kalman, np.array([1.0, 2.1, np.nan, 3.9, 5.2]), 0.5),
    (fft, rng.random(32)),
    (hampel, rng.standard_cauchy(50)),
    (spectrogram, rng.random(128), 32, 16),
    (
        train_mlp,
        BLOBS,
        np.arange(60) % 3,
        rng.normal(size=(2, 8)),
        np.zeros(8),
        rng.normal(size=(8, 3)),
        np.zeros(3),
        0.1,
        3,
        16,
    ),
    (lstm, f32(6, 3), f32(3, 16), f32(4, 16), f32(16)),
    (conv_pool, f32(2, 8, 8, 3), f32(3, 3, 3, 4)),
    (correlation, rng.random((20, 6))),
    (rolling, rng.random(20), 4, "max"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
