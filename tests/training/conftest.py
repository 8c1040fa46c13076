import wave

import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Writes {label: takes} as a folder of recordings: WAV for int16 samples, or else CSV."""

    def write(takes, name="data", rate=50):
        for label, own in takes.items():
            (tmp_path / name / label).mkdir(parents=True)
            for number, samples in enumerate(own):
                stem = tmp_path / name / label / f"take_{number:02}"
                if samples.dtype == np.int16:
                    with wave.open(f"{stem}.wav", "wb") as file:
                        file.setparams((1, 2, rate, 0, "NONE", ""))
                        file.writeframes(samples.tobytes())
                else:
                    np.savetxt(f"{stem}.csv", samples, "%.4f", ",", header=f"rate: {rate}")
        return tmp_path / name

    return write
