"""How often the intervals of a catalogue's report ever miss the truth, and how wide they are.

A simple learner stands in for the policy, so that a run takes a fraction of a second. It ranks by
each item's rate so far for the visitor's segment, and explores as a live experiment does.
"""

import sys
from dataclasses import dataclass

import numpy as np

from multiarm.inference import catalogue_report, catalogue_sums
from multiarm.inference.evidence import Losses, Question, epoch

VIEWS, TOPICS, BATCH = np.array([1, 0.6, 0.4]), 5, 100


@dataclass
class Site:
    items: int = 30  # on offer
    turnover: int = 0  # new items for each batch of visits
    liked: float = 1.0  # how much more a segment clicks on its own topic
    keen: float = 1.0  # how much more the first segment clicks on everything
    swing: float = 0.0  # of the level, as a logarithm
    rate: float = 0.04
    holdout: float = 0.0
    explored: float = 0.05
    one_lot: bool = False  # whether one random number settles all clicks of a visit
    orders: bool = False  # whether a click brings a log-normal amount


SITES = {
    "Steady": Site(),
    "Personal": Site(liked=6, keen=2, holdout=0.1),
    "Personal, with turnover and a moving level": Site(30, 1, 6, 2, 0.7, 0.02, 0.1),
    "The same, with no holdout": Site(30, 1, 6, 2, 0.7, 0.02),
    "Clicks of a visit go together": Site(liked=6, holdout=0.1, one_lot=True),
    "300 items at 1%, with turnover": Site(300, 5, 3, rate=0.01),
    "Amounts of money": Site(liked=3, holdout=0.1, orders=True),
    "No exploration": Site(liked=6, keen=2, explored=0),
}


def looks(site, seed, visits):
    """At each look, the report and the true values of the gain, the topics and the items."""
    random, batches = np.random.default_rng(seed), visits // BATCH
    arms = site.items + site.turnover * batches
    topic = np.arange(arms) % TOPICS
    appeal = site.rate * np.exp(random.normal(0, 0.4, arms) + random.normal(0, 0.4, TOPICS)[topic])
    appeal = appeal * np.where(topic == [[0], [1]], site.liked, 1) * [[site.keen], [1]]
    features = {arm: {"topic": str(topic[arm])} for arm in range(arms)}
    about = {"arms": range(arms), "losses": Losses(), "notes": [], "catalogue": {"slots": 3}}
    clicks, tries = np.zeros((2, 2, arms))
    (due, seen, everyone, offers), gains, log = np.zeros((4, arms)), [], []
    for batch in range(batches):
        offer = np.arange(site.items) + site.turnover * batch
        rates = np.minimum(appeal * np.exp(site.swing * np.sin(batch / 5 + seed)), 1)
        scores = ((clicks + 1) / (tries + 0.5 / site.rate))[:, offer]
        segment = random.integers(2, size=(BATCH, 1))
        own = offer[np.argsort(-scores)[segment[:, 0], :3]]
        even = offer[np.argsort(random.random((BATCH, site.items)))[:, :3]]
        held = random.random((BATCH, 1)) < site.holdout
        share = np.where(held, 1, site.explored)
        shown = np.where(random.random((BATCH, 1)) < share, even, own)
        chance = rates[segment, shown] * VIEWS
        reward = 1.0 * (random.random((BATCH, 1 if site.one_lot else 3)) < chance)
        for sums, terms in (clicks, reward), (tries, VIEWS):
            np.add.at(sums, (segment, shown), np.broadcast_to(terms, shown.shape))
        reward *= random.lognormal(-0.5, 1, shown.shape) if site.orders else 1
        strata = [
            f"s{epoch(batch * BATCH)}-of{site.items}{'-holdout' * it}" for it in held[:, 0].tolist()
        ]
        probability = share / site.items + (1 - share) * (shown == own)
        log.append((np.repeat(strata, 3), shown.ravel(), reward.ravel(), probability.ravel()))

        due += np.bincount(shown.ravel(), chance.ravel(), arms)
        seen += np.bincount(shown.ravel(), np.tile(VIEWS / VIEWS.mean(), BATCH), arms)
        everyone[offer] += rates[:, offer].mean(0) * VIEWS.mean()
        offers[offer] += 1
        gains.append(chance[~held[:, 0]].sum(1).mean() - rates[:, offer].mean() * VIEWS.sum())
        if epoch((batch + 1) * BATCH) > epoch(batch * BATCH) or batch + 1 == batches:
            strata, *rows = map(np.concatenate, zip(*log, strict=True))
            entries = catalogue_sums.entries(strata.tolist(), np.arange(len(strata)), 3, *rows)
            cells = {"": catalogue_sums.added_up(entries, arms)}
            topics = np.bincount(topic, everyone) / np.bincount(topic, offers)
            truth = [np.mean(gains)], topics, due / np.where(seen > 0, seen, np.nan)
            yield catalogue_report.report(cells, features, about, {}, Question()), truth


def measure(site, seed, visits):
    """For the gain, topics and items: whether each ever missed, and its last relative width."""
    missed = [False] * 3
    for report, truths in looks(site, seed, visits):
        topics = [report.features["topic"].get(str(each)) for each in range(TOPICS)]
        widths = []
        for kind, results in enumerate([[report.gain], topics, report.arms.values()]):
            low, high = np.array([(it.low, it.high) if it else (np.nan,) * 2 for it in results]).T
            missed[kind] |= (low > truths[kind]) | (high < truths[kind])
            widths.append((high - low) / np.abs(truths[kind]))
    counts = np.array([arm.count for arm in report.arms.values()])
    top = np.argsort(-counts)[:5]
    return [*missed[:2], missed[2][counts > 0], missed[2][top], *widths[:2], widths[2][top]]


def main(runs=40, visits=20_000):
    print("Ever missed: gain, topics, items, most shown. Last width: gain, topics, most shown.")
    for name, site in SITES.items():
        found = zip(*(measure(site, seed, visits) for seed in range(runs)), strict=True)
        found = [*map(np.concatenate, found)]
        cells = [f"{it.mean():.1%}" for it in found[:4]] + [
            f"{np.median(it):.2f}" for it in found[4:]
        ]
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
