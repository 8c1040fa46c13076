"""A rival wins only by more than chance, or by finding what a mean would hide."""

import numpy as np

from midge.training.comparison import Outcome, is_rare


def test_an_equal_rival_seldom_wins_and_a_better_one_mostly_does():
    losses = np.random.default_rng(0).exponential(size=(1000, 2, 100))
    equal, better = (
        np.mean([Outcome(ours * factor, 100).beats(Outcome(theirs, 100)) for ours, theirs in losses])
        for factor in (1, 0.6)
    )
    assert 0.1 < equal < 0.2 and better > 0.95  # One standard error leaves a sixth to chance.


def test_rows_that_resemble_each_other_prove_less():
    theirs = np.random.default_rng(0).exponential(size=400)
    ours = 0.8 * theirs[::-1]
    assert Outcome(ours, 400).beats(Outcome(theirs, 400)) and not Outcome(ours, 9).beats(Outcome(theirs, 9))


def test_a_margin_must_be_passed_even_where_chance_has_no_part():
    ours, theirs = Outcome(np.array([1.0, 3])), Outcome(np.array([3.0, 2]))
    assert ours.beats(theirs, 0.4) and not ours.beats(theirs, 0.6) and not ours.beats(ours)


def test_finding_a_rare_class_is_worth_a_higher_loss_but_not_clearly_more_errors():
    def outcome(wrong, found):
        errors = (np.arange(200) < wrong).astype(int)
        return Outcome(errors + found, 200, errors, found)

    assert outcome(6, 1).beats(outcome(5, 0)) and not outcome(5, 0).beats(outcome(6, 1))
    assert not outcome(25, 1).beats(outcome(5, 0))


def test_small_classes_and_distant_targets_are_rare():
    assert np.flatnonzero(is_rare(np.repeat([0, 1, 2], [100, 30, 2]))).tolist() == [130, 131]
    assert np.flatnonzero(is_rare(np.append(np.arange(99.0), 1e4)[:, None])).tolist() == [99]
