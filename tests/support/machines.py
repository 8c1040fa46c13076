"""Made-up recordings of machines, for anomaly detectors."""

import numpy as np
from scipy.spatial.transform import Rotation

import midge
from midge.data import Dataset

WINDOW = 64


def shaking(count, level=(0, 0.2, 0.98), noise=0.007, tone=0, pace=0.7, gain=1, seed=0):
    """Windows of noise and a tone about each channel's level."""
    random, time = np.random.default_rng(seed), np.arange(WINDOW)[:, None]
    motion = np.multiply(noise, random.normal(size=(count, WINDOW, len(level))))
    motion += np.multiply(tone, np.sin(pace * time + random.uniform(0, 7, (count, 1, 1))))
    return (level + gain * motion).astype(np.float32)


def turned(x, degrees, about=(1, 0, 0), first=0):
    """With the three channels from `first` turned."""
    x, vector = x.copy(), np.radians(degrees) * np.divide(about, np.linalg.norm(about))
    x[..., first : first + 3] = x[..., first : first + 3] @ Rotation.from_rotvec(vector).as_matrix()
    return x


def detector(x, columns=(), **options):
    return midge.train_anomaly(Dataset(x, window=x.shape[1], columns=columns), **options).model


def flagged(model, x):
    """The share, in the device's arithmetic."""
    return np.mean(model.run(x).outputs > model.threshold)
