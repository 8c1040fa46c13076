"""A logarithmic scale for long tails, in straight pieces as in G.711, so that a device needs only shifts."""

import numpy as np

_POINTS = 256  # that stand for a channel
_CENTRES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])  # quantiles
_MOST_KNEES = 24
_FINEST_KNEE = 2.0**-16  # of the centre: a float32 has few digits left below that
_SMALLEST_KNEE = 2.0**-100  # Its steps are still normal floats.


def compress(x: np.ndarray, centre: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """`x` itself within two knees of the centre. From there, each doubling of the distance adds one knee."""
    distance = x - centre
    octaves = _octaves(distance, knee)
    return centre + np.ldexp(distance, -octaves) + np.copysign(octaves * knee, distance)


def fit_compression(column: np.ndarray, gain: float) -> tuple[float, float]:
    """The centre and knee that make the values likeliest to be normal, as Box and Cox (1964) choose a scale.

    Both are 0 unless the usual value would be read at least `gain` times as finely.
    """
    distinct = np.unique(column).astype(np.float64)  # A repeated value needs no more room than a single one.
    points = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), _POINTS)).round().astype(int)]
    if len(points) < 3:
        return 0, 0
    gaps, spread = np.diff(points), points.std()
    # No scale gains more than one that spaces the points evenly.
    if spread / (np.exp(np.log(gaps).mean()) * len(points) / 12**0.5) < gain:
        return 0, 0
    # A knee narrower than a few neighbours would only fit the luck of the sample.
    neighbours = max(len(points) // 32, 1)
    finest = (points[neighbours:] - points[:-neighbours]).min()
    knees = 2 ** np.linspace(np.ceil(np.log2(finest)), np.ceil(np.log2(spread)), _MOST_KNEES).round()
    centre, knee = np.meshgrid(np.quantile(points, _CENTRES), np.unique(knees))
    usable = knee >= np.maximum(abs(centre) * _FINEST_KNEE, _SMALLEST_KNEE)
    if not usable.any():
        return 0, 0
    # Whole numbers of knees are exact on the device.
    centre, knee = (np.rint(centre / knee) * knee)[usable, None], knee[usable, None]
    slope = 2.0 ** -_octaves(points - centre, knee).mean(1)
    gains = slope * spread / compress(points, centre, knee).std(1)
    best = gains.argmax()
    return (centre[best, 0], knee[best, 0]) if gains[best] >= gain else (0, 0)


def _octaves(distance: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return (np.frexp(distance / knee)[1] - 1).clip(0)
