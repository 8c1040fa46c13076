"""Losses, optimisers and schedules against PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from midge import nn
from midge.nn.optimisers import SCHEDULES, orthogonalise

RATE, DECAY = 0.02, 0.1


def both(logits, targets):
    """One sigmoid unit as two classes."""
    if logits.shape[1] > 1:
        return logits, targets
    return torch.hstack([0 * logits, logits]), torch.hstack([1 - targets, targets])


def cross_entropy(logits, targets):
    return F.cross_entropy(*both(logits, targets), reduction="none")


def divergence(logits, targets, temperature=3):
    logits, targets = both(logits, targets)
    return F.kl_div((logits / temperature).log_softmax(1), targets, reduction="none").sum(1) * temperature**2


def distillation(logits, targets):
    true, taught = targets.chunk(2, 1)
    return (cross_entropy(logits, true) + divergence(logits, taught)) / 2


@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize(
    "loss, reference",
    [
        (nn.SquaredError(), lambda y, t: F.mse_loss(y, t, reduction="none").mean(1)),
        (nn.CrossEntropy(), cross_entropy),
        (nn.KLDivergence(3), divergence),
        (nn.Distillation(3), distillation),
    ],
)
def test_losses_match_pytorch(loss, reference, outputs):
    random = np.random.default_rng(0)
    y = random.normal(0, 3, (6, outputs)) * [[1], [1], [1], [1], [300], [-300]]
    parts = 2 if isinstance(loss, nn.Distillation) else 1
    targets = np.hstack([random.dirichlet(np.ones(max(outputs, 2)), 6)[:, :outputs] for _ in range(parts)])
    tensor = torch.tensor(y, requires_grad=True)
    expected = reference(tensor, torch.tensor(targets))
    expected.sum().backward()
    np.testing.assert_allclose(loss.values(y.T, targets.T), expected.detach(), atol=1e-9)
    np.testing.assert_allclose(loss.gradient(y.T, targets.T).T, tensor.grad, atol=1e-9)


def adamw(tensors, decay):
    return torch.optim.AdamW(tensors, RATE, (0.9, 0.99), weight_decay=decay)


def muon(tensors, decay):
    return torch.optim.Muon(tensors, RATE, weight_decay=decay, adjust_lr_fn="match_rms_adamw")


def sgd(tensors, decay):
    return torch.optim.SGD(tensors, RATE, momentum=0.9)


@pytest.mark.parametrize(
    "kind, for_matrices, for_biases, decay, tolerance",
    [
        (nn.SGD, sgd, sgd, 0, 1e-9),
        (nn.AdamW, adamw, adamw, DECAY, 1e-9),
        (nn.Muon, muon, adamw, DECAY, 0.04),  # PyTorch orthogonalises in bfloat16.
    ],
)
def test_steps_match_pytorch(kind, for_matrices, for_biases, decay, tolerance):
    layers = nn.Sequential(nn.Dense(12, 7), nn.Tanh(), nn.Dense(7, 20))
    network, random = nn.Network(layers, (1, 1, 12), dtype=np.float64), np.random.default_rng(0)
    tensors = [torch.tensor(parameter.value, requires_grad=True) for parameter in network.parameters]
    ours, theirs = kind(network, decay), [for_matrices(tensors[:2], decay), for_biases(tensors[2:], 0)]
    for _ in range(20):
        network.gradients[:] = random.normal(size=len(network.gradients))
        before = [
            (p.value.copy(), t.detach().clone()) for p, t in zip(network.parameters, tensors, strict=True)
        ]
        for parameter, tensor in zip(network.parameters, tensors, strict=True):
            tensor.grad = torch.tensor(parameter.gradient)
        ours.step(RATE)
        for optimiser in theirs:
            optimiser.step()
        for parameter, tensor, (our_old, their_old) in zip(network.parameters, tensors, before, strict=True):
            expected = (tensor.detach() - their_old).numpy()
            assert np.linalg.norm(parameter.value - our_old - expected) <= tolerance * np.linalg.norm(
                expected
            )


@given(st.integers(1, 40), st.integers(1, 200), st.integers(1, 40), st.integers(-6, 3))
def test_orthogonalising_applies_the_quintic_to_each_singular_value(rows, columns, rank, exponent):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns)) * 10.0**exponent
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    np.testing.assert_allclose(orthogonalise(matrix.astype(np.float32), 1), left * values @ right, atol=0.01)


@pytest.mark.parametrize(
    "name, make",
    [
        ("cosine", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 40)),
        ("linear", lambda o: torch.optim.lr_scheduler.LinearLR(o, 1, 0, 40)),
        ("step", lambda o: torch.optim.lr_scheduler.MultiStepLR(o, [20, 30])),
        ("constant", lambda o: torch.optim.lr_scheduler.ConstantLR(o, 1)),
    ],
)
def test_schedules_match_pytorch(name, make):
    scheduler = make(optimiser := torch.optim.SGD([torch.zeros(1)], 1))
    for step in range(40):
        assert SCHEDULES[name](step / 40) == pytest.approx(scheduler.get_last_lr()[0])
        optimiser.step()
        scheduler.step()
