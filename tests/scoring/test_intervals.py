"""By simulation: how often a 95% interval holds the truth."""

import numpy as np
import pytest

from classmill.scoring.intervals import difference, share

ROUNDS = 400
# The size of each repository, and how far repositories differ: smaller is further.
DESIGNS = {
    "few": ([1] * 10, None),
    "many": ([1] * 100, None),
    "five repositories": ([10] * 5, 2),
    "uneven": ([30, 10, 10, 5, 5, 3, 2, 1, 1, 1], 2),
    "thirty repositories": ([4] * 30, 1),
}


def chances(chance, design, rate):
    sizes, alike = DESIGNS[design]
    own = (
        chance.beta(alike * rate, alike * (1 - rate), len(sizes)) if alike else [rate] * len(sizes)
    )
    return np.repeat(own, sizes), list(map(str, np.repeat(range(len(sizes)), sizes)))


def held(estimates, truth):
    return np.mean([one["low"] <= truth <= one["high"] for one in estimates])


def test_none_and_all_of_ten():
    none, every = (share([value] * 10, [None] * 10) for value in (0, 1))
    assert [none["low"], none["high"]] == pytest.approx([0, 0.278], abs=0.001)
    assert [every["low"], every["high"]] == pytest.approx([0.722, 1], abs=0.001)
    same = difference([0] * 10, [None] * 10)
    assert -0.3 < same["low"] == -same["high"] < -0.2


def test_problems_of_one_repository_say_less():
    passes = [1] * 20 + [0] * 20
    apart, together = (share(passes, names) for names in ([None] * 40, sorted("abcd" * 10)))
    assert together["low"] < 0.16 and apart["low"] == pytest.approx(0.352, abs=0.001)
    assert share(passes, ["a"] * 39 + ["b"]) == apart


@pytest.mark.parametrize("design", DESIGNS)
def test_a_pass_rate(design):
    chance, found = np.random.default_rng(0), []
    for rate, samples in ((0.015, 1), (0.1, 5), (0.5, 1), (0.5, 5), (0.9, 1)):
        rounds = (chances(chance, design, rate) for _ in range(ROUNDS))
        estimates = [share(chance.binomial(samples, p) / samples, names) for p, names in rounds]
        found.append(held(estimates, rate))
    assert 0.92 <= min(found) < 1


@pytest.mark.parametrize("design", DESIGNS)
def test_a_difference(design):
    chance, found = np.random.default_rng(0), []
    for gain, loss in ((0.02, 0), (0.2, 0.05), (0.5, 0.3), (0.95, 0)):
        estimates = []
        for p, names in (chances(chance, design, gain) for _ in range(ROUNDS)):
            gains, losses = chance.random(len(p)) < p, chance.random(len(p)) < loss
            estimates.append(difference(np.where(gains, 1, -1 * losses), names))
        found.append(held(estimates, gain - (1 - gain) * loss))
    assert 0.92 <= min(found) < 1
