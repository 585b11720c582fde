"""The frequencies that stand out in a record, which need not be evenly spaced."""

from __future__ import annotations

import numpy as np

from symfisher.fit.arrays import Array

_PEAKS, _DRAWS, _MOST_LINES = 8, 200, 64
_PADDING, _MOST_BINS = 8, 2**20
_FIRST_BINS, _REFINEMENTS = 256, 16


def peaks(times: Array, values: Array, lines: Array | int = 0) -> tuple[Array, float]:
    """The angular frequencies at which the periodogram is highest, and that of the sampling.

    The `lines` of an image differ in phase, so each has its own periodogram, and those are added.
    """
    binned, spacing = _binned(times, values)
    size = _PADDING * 2 ** len(binned).bit_length()
    masks = [lines == line for line in np.unique(lines)[:_MOST_LINES]]
    parts = [_binned(times, values, mask)[0] for mask in masks] if masks[1:] else [binned]
    power = sum((abs(np.fft.rfft(part, size)) ** 2 for part in parts), np.zeros(()))
    tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    tops = tops[np.argsort(-power[tops])[:_PEAKS]]
    counts = np.ceil(_DRAWS * power[tops] / power[tops].sum()).astype(int)
    return np.repeat(2 * np.pi * tops / (size * spacing), counts), 2 * np.pi / spacing


def counts(points: Array) -> tuple[Array, Array]:
    """The middles of narrow bins, and the number of points in each."""
    found, edges = np.histogram(points, min(2 * len(points), _MOST_BINS))
    return (edges[1:] + edges[:-1]) / 2, found


def sweep(times: Array, values: Array) -> tuple[float, float, float]:
    """A chirp's angular frequency at time 0, its slope, and the angular frequency of the sampling.

    Every slope is tried on the opening of the record, and the best is refined on ever more of it.
    """
    binned, spacing = _binned(times, values)
    length = min(len(binned), _FIRST_BINS)
    frequency, slope = _straightened(binned[:length], np.arange(0, 2 * np.pi / length, length**-2))
    while length < len(binned):
        nearby = slope + np.linspace(-4, 4, _REFINEMENTS) / length**2
        length = min(2 * length, len(binned))
        frequency, slope = _straightened(binned[:length], nearby)
    frequency, slope = frequency / spacing, slope / spacing**2
    return frequency - slope * times.min(), slope, 2 * np.pi / spacing


def _straightened(binned: Array, slopes: Array) -> tuple[float, float]:
    """The frequency and the slope, per bin, that leave the purest tone."""
    size, ramp = 4 * 2 ** len(binned).bit_length(), np.arange(len(binned)) ** 2 / 2
    heights = []
    for slope in slopes:
        amplitudes = abs(np.fft.fft(binned * np.exp(-1j * slope * ramp), size))
        heights.append((amplitudes.max(), np.argmax(amplitudes), slope))
    _, top, slope = max(heights)
    return 2 * np.pi * np.fft.fftfreq(size)[top], slope


def _binned(times: Array, values: Array, kept: Array | bool = True) -> tuple[Array, float]:
    """The values without their trend, on an even grid from the first time, and its spacing."""
    distinct = np.unique(times)
    times = times - distinct[0]
    spacing = max(np.quantile(np.diff(distinct), 0.2), times.max() / _MOST_BINS)
    trend = np.polynomial.Polynomial.fit(times, values, 1)
    return np.bincount(
        np.rint(times / spacing).astype(int), kept * (values - trend(times))
    ), spacing
