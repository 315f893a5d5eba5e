"""The intervals of a catalogue's report hold, and are narrow enough to tell items apart."""

import numpy as np
import pytest

from multiarm.inference import catalogue_report, catalogue_sums
from multiarm.inference.evidence import Losses, Question

RATES, VIEWS = np.linspace(0.5, 0.1, 12), np.array([1, 0.6, 0.3])
FEATURES = {place: {"half": "ab"[place // 6]} for place in range(12)}
ABOUT = {"arms": range(12), "losses": Losses(), "notes": [], "catalogue": {"slots": 3}}
HALVES = 0.95 * VIEWS.mean() * RATES.reshape(2, 6).mean(1)


def report(seed, size, explored, sign=1):
    """Keen visitors get the last three items and the others the first, unless it explores.

    With it comes each item's true rate among the visitors who got it, for a usual position.
    """
    random = np.random.default_rng(seed)
    keen = random.random((size, 1)) < 0.3
    own = np.where(keen, [11, 10, 9], [0, 1, 2])
    even = random.permuted(np.tile(np.arange(12), (size, 1)), axis=1)[:, :3]
    arms = np.where(random.random((size, 1)) < explored, even, own)
    probability = explored / 12 + (1 - explored) * (arms == own)
    chance = RATES[arms] * VIEWS * np.where(keen, 2, 0.5)
    clicks = sign * 1.0 * (random.random((size, 1)) < chance)  # so that a visit's go together
    rows = np.arange(3 * size), 3, arms.ravel(), clicks.ravel(), probability.ravel()
    cells = catalogue_sums.added_up(catalogue_sums.entries(["s0-of12"] * 3 * size, *rows), 12)
    due, seen = (np.bincount(arms.ravel(), it, 12) for it in (chance.ravel(), [*VIEWS] * size))
    truth = sign * due / np.where(seen > 0, seen, np.nan) * VIEWS.mean()
    return catalogue_report.report({"": cells}, FEATURES, ABOUT, {}, Question()), truth


@pytest.mark.parametrize(("size", "explored"), [(300, 0.05), (5000, 0.1), (2000, 1), (3000, 0)])
def test_intervals_hold(size, explored):
    earned = 0.6 * RATES[[11, 10, 9]] @ VIEWS + 0.35 * RATES[:3] @ VIEWS
    gain, missed = (1 - explored) * (earned - 3 * HALVES.mean()), []
    for seed in range(40):
        found, items = report(seed, size, explored)
        results = [found.gain, *found.features["half"].values(), *found.arms.values()]
        pairs = zip(results, [gain, *HALVES, *items], strict=True)
        missed.append([it.low > truth or it.high < truth for it, truth in pairs])
    assert np.mean(missed, axis=0).max() <= 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_an_item_is_not_judged_by_its_position_nor_a_feature_by_its_visitors(sign):
    found, truth = report(0, 30_000, 0.2, sign)
    assert abs(found.arms[2].mean) < 0.7 * abs(truth[2])
    for arm, true in zip(found.arms.values(), truth, strict=True):
        assert arm.low < true < arm.high < arm.low + 0.09
    assert np.mean(abs([arm.estimate for arm in found.arms.values()] - truth)) < 0.01
    halves = found.features["half"].values()
    assert [half.estimate for half in halves] == pytest.approx(sign * HALVES, abs=0.015)
    assert max(half.high - half.low for half in halves) < 0.05
    assert f"{'worse' if sign > 0 else 'better'} than an even split" in found.verdict


def test_a_fluke_is_not_listed_first():
    arms, clicks = np.tile([0, 1, 2], 300), np.tile([1.0, 0, 0, 0, 1, 0], 150)
    arms[0] = 11
    cells = catalogue_sums.entries(
        ["s0-of12"] * 900, np.arange(900), 3, arms, clicks, np.ones(900) / 12
    )
    found = catalogue_report.report(
        {"": catalogue_sums.added_up(cells, 12)}, {}, ABOUT, {}, Question()
    )
    assert found.arms[11].estimate > found.arms[1].estimate
    assert [name for name, _ in found.ranked()][2:4] == [11, 2]
