"""Where recordings move, and where they rest."""

import numpy as np


def motion_centres(x: np.ndarray) -> np.ndarray:
    """The middle of the motion in each window of (rows, time, channels), in samples."""
    x = x.astype(np.float32)
    energy = np.square(np.diff(x, axis=1, prepend=x[:, :1])).sum(2).cumsum(1)
    begins, ends = ((energy < share * energy[:, -1:]).sum(1) for share in (0.02, 0.98))
    return np.where(energy[:, -1] > 0, (begins + ends) / 2, x.shape[1] / 2)
