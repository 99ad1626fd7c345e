"""`np.fft`, over transforms along the last axis. Inlined like the prelude."""

import numpy as np
import prelude


def numpy__fft__fft(a, n=None, axis=-1, norm=None):
    return complex_transform(np.asarray(a), n, axis, norm, False)


def numpy__fft__ifft(a, n=None, axis=-1, norm=None):
    return complex_transform(np.asarray(a), n, axis, norm, True)


def numpy__fft__rfft(a, n=None, axis=-1, norm=None):
    if np.iscomplexobj(a):
        raise TypeError("rfft takes real numbers")
    lines = fourier_lines(np.asarray(a), n, axis)
    spectra = np.moveaxis(prelude.real_fourier(lines), -1, axis)
    return fourier_scaled(spectra, lines.shape[-1], norm, False).astype(
        np.result_type(lines.dtype, 1j)
    )


def numpy__fft__irfft(a, n=None, axis=-1, norm=None):
    a = np.asarray(a)
    n = fourier_length(2 * (a.shape[axis] - 1) if n is None else n)
    # Cutting is free, so the lines are copied only if they must be padded.
    lines, scale = np.moveaxis(a, axis, -1), fourier_scaled(1.0, n, norm, True)
    if lines.shape[-1] > n // 2:
        signals = prelude.inverse_real_fourier(lines, n, scale)
    else:
        signals = prelude.inverse_real_fourier(fourier_lines(a, n // 2 + 1, axis), n, scale)
    signals = np.moveaxis(signals, -1, axis)
    return signals.astype(np.result_type(np.real(a).dtype, 1.0))


def numpy__fft__fftn(a, s=None, axes=None, norm=None):
    return along_each(np.fft.fft, np.asarray(a), fourier_axes(a, s, axes)[::-1], norm)


def numpy__fft__ifftn(a, s=None, axes=None, norm=None):
    return along_each(np.fft.ifft, np.asarray(a), fourier_axes(a, s, axes)[::-1], norm)


def numpy__fft__rfftn(a, s=None, axes=None, norm=None):
    *others, (n, axis) = fourier_axes(a, s, axes)
    return along_each(np.fft.fft, np.fft.rfft(a, n, axis, norm), others[::-1], norm)


def numpy__fft__irfftn(a, s=None, axes=None, norm=None):
    *others, (n, axis) = fourier_axes(a, s, axes)
    return np.fft.irfft(along_each(np.fft.ifft, np.asarray(a), others, norm), n, axis, norm)


def numpy__fft__fft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.fftn(a, s, axes, norm)


def numpy__fft__ifft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.ifftn(a, s, axes, norm)


def numpy__fft__rfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.rfftn(a, s, axes, norm)


def numpy__fft__irfft2(a, s=None, axes=(-2, -1), norm=None):
    return np.fft.irfftn(a, s, axes, norm)


def numpy__fft__fftfreq(n, d=1.0):
    steps = np.arange(n)
    return np.where(steps < n - n // 2, steps, steps - n) * (1.0 / (n * d))


def numpy__fft__rfftfreq(n, d=1.0):
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def numpy__fft__fftshift(x, axes=None):
    return rolled_by_half(np.asarray(x), axes, 1)


def numpy__fft__ifftshift(x, axes=None):
    return rolled_by_half(np.asarray(x), axes, -1)


def rolled_by_half(x, axes, direction):
    if axes is None:
        axes = range(x.ndim)
    elif isinstance(axes, int):
        axes = (axes,)
    for axis in tuple(axes):
        x = np.roll(x, direction * (x.shape[axis] // 2), axis)
    return x


def fourier_length(n):
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return int(n)


def fourier_lines(a, n, axis):
    """`a` with `axis` last, and cut or padded to `n` items there."""
    fourier_length(a.shape[axis] if n is None else n)
    lines = np.moveaxis(a, axis, -1)
    if n is None:
        return lines
    missing = max(n - lines.shape[-1], 0)
    return np.pad(lines[..., :n], ((0, 0),) * (a.ndim - 1) + ((0, missing),))


def fourier_scaled(values, n, norm, inverse):
    if norm is not None and norm not in ("backward", "ortho", "forward"):
        raise ValueError('norm must be "backward", "ortho" or "forward"')
    if norm == "ortho":
        return values * (1 / np.sqrt(n))
    return values if (norm == "forward") == inverse else values * (1 / n)


def complex_transform(a, n, axis, norm, inverse):
    lines = fourier_lines(a, n, axis)
    spectra = np.moveaxis(prelude.fourier(lines, inverse), -1, axis)
    return fourier_scaled(spectra, lines.shape[-1], norm, inverse).astype(
        np.result_type(a.dtype, 1j)
    )


def fourier_axes(a, sizes, axes):
    """The length, if it is given, and the axis of each transform."""
    if axes is None:
        axes = range(-(np.ndim(a) if sizes is None else len(sizes)), 0)
    if sizes is None:
        return tuple([(None, axis) for axis in tuple(axes)])
    if len(sizes) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    return tuple([(np.shape(a)[k] if n == -1 else n, k) for n, k in zip(sizes, tuple(axes))])


def along_each(transform, a, steps, norm):
    for n, axis in tuple(steps):
        a = transform(a, n, axis, norm)
    return a
