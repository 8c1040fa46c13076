"""The feature layers against SciPy: first in floats, then in the device's arithmetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from midge.errors import MidgeError
from midge.graph import Affine, features
from midge.integer import LIMIT
from midge.model import make_model
from support.answers import as_written, simulated
from support.streams import chain
from umidge.kernels import spectrum

RATE = 8000
DECIBELS = 10 / np.log(10)


def device(x, *ops):
    """The operators' results in integers, for (rows, time, channels)."""
    graph = chain((1, *x.shape[1:]), *ops)
    model = make_model(graph, x, input_type=x.dtype.char, bits=16)
    return model.run(x).outputs.reshape(len(x), *graph.shapes[-1][1:])


def power(x, size, stride):
    """SciPy's spectrogram as (rows, frames, channels, bins), such that white noise has its variance."""
    options = dict(window="hann", nperseg=size, noverlap=size - stride, return_onesided=False, axis=1)
    return signal.spectrogram(x.astype(float), **options)[2][:, : size // 2 + 1].transpose(0, 3, 2, 1)


def mel_weights(size, bands, low, high):
    ends = 2595 * np.log10(1 + np.array([low, high]) / 700)
    edges = 700 * (10 ** (np.linspace(*ends, bands + 2) / 2595) - 1)
    hertz = np.arange(size // 2 + 1)[:, None] * RATE / size
    rising, falling = (hertz - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - hertz) / np.diff(edges)[1:]
    weights = np.minimum(rising, falling).clip(0)
    return weights / weights.sum(0)


def sounds(amplitudes, length=2048):
    """For each amplitude: white noise, a rumble, a tone in faint noise, and a chirp."""
    rng, time = np.random.default_rng(0), np.arange(length) / RATE
    noise = rng.normal(size=length)
    tone = np.sin(2 * np.pi * 440 * time) + noise / 100
    kinds = noise, signal.lfilter([1], [1, -0.98], noise), tone, signal.chirp(time, 50, time[-1], 3900)
    return np.array([a * kind / abs(kind).max() for a in amplitudes for kind in kinds]).round()[..., None]


def test_float_log_mel_is_scipys():
    x = sounds([30, 16000])
    expected = np.log((power(x, 256, 128)[:, :, 0] @ mel_weights(256, 20, 60, 4000)).clip(4))
    assert features.log_mel(RATE).forward(x[:, None])[:, 0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("size", [128, 256, 1024])
def test_integer_log_mel_is_as_exact_for_quiet_sound_as_for_loud(size):
    x = sounds([3, 30, 1000, 16000]).astype(np.int16)
    expected = DECIBELS * np.log(
        (power(x, size, size // 2)[:, :, 0] @ mel_weights(size, 20, 60, 4000)).clip(0.01)
    )
    error = abs(DECIBELS * device(x, features.log_mel(RATE, size, size // 2, floor=0.01)) - expected)
    below = expected.max(2, keepdims=True) - expected
    assert error[below < 40].mean() < 0.02
    assert error[below < 40].max() < 0.6
    assert error[below < 60].max() < 1.5


@pytest.mark.parametrize("size", [8, 16, 64, 512])
def test_each_bin_of_each_channel_is_scipys(size):
    # Far from zero, and on scales a million apart.
    x = (np.random.default_rng(size).normal(size=(3, 2 * size, 2)) * (1e-3, 1e3) + (1, -9e3)).astype("f")
    expected = DECIBELS * np.log(power(x, size, size // 2)[..., 1:].clip(1e-12))
    found = DECIBELS * device(x, features.log_spectrum(size, size // 2, floor=1e-12)).reshape(expected.shape)
    below = expected.max(3, keepdims=True) - expected
    assert abs(found - expected)[below < 20].max() < 0.15


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from([8, 32, 256]), st.integers(0, 256), st.floats(0, 7))
def test_full_scale_square_waves_stay_inside_small_ints(size, cycles, phase):
    wave = np.where(np.sin(2 * np.pi * cycles * np.arange(size) / size + phase) > 0, 16382, -16382)
    x = np.stack([wave, -wave]).astype(np.int16)[..., None]
    flat = features.LogSpectrum(size, size, np.ones(size), np.ones((size // 2 + 1, 1)), 1.0)
    model = make_model(chain((1, size, 1), flat), x, input_type="h", labels=["a", "b"], bits=16)
    largest, merge = [0], spectrum.butterfly

    def watched(work, at, span, left, right):
        merge(work, at, span, left, right)
        largest.append(max(np.hypot(work[at & ~1], work[at | 1]) for at in (at, at + span)) * (at & 1))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spectrum, "butterfly", watched)
        assert as_written(model) == simulated(model)
    assert max(largest) * 4097 < LIMIT


def motion():
    rng = np.random.default_rng(1)
    return (rng.normal(size=(30, 60, 3)) * rng.uniform(2, 500, (30, 1, 3)) + (0, -200, 980)).astype("f")


@pytest.mark.parametrize("sign", [1, -1])
def test_statistics_are_numpys(sign):
    x = motion()
    frames = sign * np.stack([x[:, start : start + 26] for start in (0, 13, 26)], 1).astype(float)
    kinds = frames.mean(2), frames.std(2), frames.min(2), frames.max(2), abs(np.diff(frames, axis=2)).mean(2)
    expected, op = np.stack(kinds, 3).reshape(30, 3, 15), features.Statistics(26, 13)
    assert op.forward(sign * x[:, None])[:, 0] == pytest.approx(expected, rel=1e-5)
    error = abs(device(x, Affine(np.full(3, sign), np.zeros(3)), op) - expected)
    assert (error <= np.ptp(x) * 1e-4 + abs(expected) * 0.002).all()


def test_centring_is_scipys_detrend():
    x = motion()
    assert device(x, features.Centre()) == pytest.approx(
        signal.detrend(x, 1, "constant"), abs=float(np.ptp(x)) * 1e-4
    )


def test_filters_are_scipys():
    x, low = motion(), signal.firwin(15, 3, fs=26)
    lopsided = np.array([1, -0.5, 0.25])
    for op, taps in [
        (features.low_pass(3, 26, 15, 3), low),
        (features.high_pass(3, 26, 15, 3), signal.unit_impulse(15, "mid") - low),
        (features.fir(lopsided, 3), lopsided),
    ]:
        expected = signal.lfilter(taps, 1, x, axis=1)[:, len(taps) - 1 :]
        assert device(x, op) == pytest.approx(expected, abs=float(np.ptp(x)) * 1e-3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: features.log_mel(RATE, 200), "power of two"),
        (lambda: features.log_mel(RATE, 32), "too short for 20"),
        (lambda: features.log_mel(RATE, high=5000), "between 0 and 4000"),
        (lambda: features.log_spectrum(128, 64), "longer than its 60"),
        (lambda: features.log_spectrum(16, 8, floor=0), "floor"),
        (lambda: features.log_spectrum(16, 0), "invalid"),
        (lambda: features.Statistics(8, 8, ("median",)), "chosen from"),
        (lambda: features.low_pass(20, 26, 15, 3), "between 0 and 13"),
        (lambda: features.high_pass(2, 26, 14, 3), "odd"),
    ],
)
def test_a_bad_setting_is_named(make, cause):
    with pytest.raises(MidgeError, match=cause):
        make().shape((1, 60, 3))
