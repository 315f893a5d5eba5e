"""Catalogues beside Vowpal Wabbit and Auto: python -m benchmarks.rankings [PART ...]

It needs the `peers` extra. `--ratings FILE` adds MovieLens, as a CSV with the columns userId,
movieId, rating, year and genres.
"""

import argparse
import time
from functools import partial

import numpy as np
from scipy.special import ndtri

import multiarm as ma
from benchmarks import shelves
from multiarm.display.text import TextTable, digits

SETTINGS = ("--squarecb --gamma_scale 1000 -l 0.05", "--squarecb", "--epsilon 0.05 -l 0.05")


class Wabbit:
    """Vowpal Wabbit behind the calls of a Bandit. It predicts once for each slot."""

    def __init__(self, settings, items, seed):
        from vowpalwabbit import Workspace

        self.learner = Workspace(f"--cb_explore_adf -q UA --quiet {settings}")
        self.random, self.lines, self.asked = np.random.default_rng(seed), {}, {}
        for item, features in items.items():
            self.add_arm(item, features)

    @staticmethod
    def words(features):
        for key, value in (features or {}).items():
            for place, each in enumerate(value if isinstance(value, list) else [value]):
                yield f"{key}={each}" if isinstance(each, str) else f"{key}{place}:{each:.5g}"

    def add_arm(self, item, features):
        self.lines[item] = " ".join([f"|A id={item}", *self.words(features)])

    def remove_arm(self, item):
        del self.lines[item]

    def rank(self, slots, context):
        shared, left = " ".join(["shared |U", *self.words(context)]), list(self.lines)
        self.asked = {}
        for _ in range(slots):
            lines = [shared, *map(self.lines.get, left)]
            chances = self.learner.predict(lines)
            place = min(np.searchsorted(np.cumsum(chances), self.random.random()), len(left) - 1)
            self.asked[left.pop(place)] = lines, place + 1, chances[place]
        return list(self.asked)

    def update(self, item, reward, context, position):
        lines, place, chance = self.asked[item]
        lines[place] = f"0:{-reward}:{chance} {lines[place]}"
        self.learner.learn(lines)


def play(problem, player, seed=0):
    """Regret, expected reward and the seconds of CPU a step, for a policy or Wabbit's settings."""
    (shelf, views, worth, noise), offered = problem, problem.shelf.means.shape[1]
    items = dict(enumerate(shelf.items[:offered]))
    start = (
        partial(Wabbit, player, items) if player in SETTINGS else partial(ma.Bandit, items, player)
    )
    agent, aware = start(seed), player in SETTINGS or player.startswith(("contextual", "lin"))
    bars = np.random.default_rng(seed).random((len(shelf.means), len(views))) / views
    errors = noise * ndtri(bars)
    shown, oldest, began = [], 0, time.process_time()
    for step, (first, context) in enumerate(
        zip(shelf.oldest.tolist(), shelf.contexts, strict=True)
    ):
        if first > oldest:
            agent.add_arm(oldest + offered, shelf.items[oldest + offered])
            agent.remove_arm(oldest)
            oldest = first
        shown.append(ranking := agent.rank(len(views), context := context if aware else None))
        for slot, item in enumerate(ranking):
            mean = shelf.means.item(step, item - oldest)
            clicked = (bars.item(step, slot) < mean) * (worth[item] if worth else 1.0)
            reward = mean + errors.item(step, slot) if noise else clicked
            agent.update(item, reward, context, slot if len(views) > 1 else None)
    seconds, values = time.process_time() - began, shelf.means * (worth or 1.0)
    earned = np.take_along_axis(values, shown - shelf.oldest[:, None], 1).sum(axis=0) @ views
    best = -np.sort(-values)[:, : len(views)].sum(axis=0) @ views
    return best - earned, earned, seconds / len(shown)


def runs_of(make, players, runs, column=0):
    """One of the results of `play`, by [player, run]."""
    problems = enumerate(make(np.random.default_rng(run)) for run in range(runs))
    return np.transpose([[play(it, each, run)[column] for each in players] for run, it in problems])


def beside_wabbit(families, runs, column=0):
    rows = []
    for name, make in families.items():
        ours, auto, *theirs = runs_of(make, ["contextual", "auto", *SETTINGS], runs, column).mean(1)
        theirs = (max if column else min)(theirs)
        rows.append(
            [name, *(digits(each, 4) for each in (ours, theirs, auto)), f"{ours / theirs:.2f}×"]
        )
    header = ["clicks" if column else "regret", "Contextual", "best VW", "Auto", "of VW"]
    return TextTable(header, rows)


def beside_auto(families):
    rows = []
    for name, (make, runs) in families.items():
        ours, auto = runs_of(make, ["contextual", "auto"], runs)
        ratio = ours.sum() / auto.sum()
        error = np.std(ours - ratio * auto, ddof=1) / np.sqrt(runs) / auto.mean()
        means = digits(ours.mean(), 3), digits(auto.mean(), 3)
        rows.append([name, str(runs), *means, f"{ratio:.2f} ± {error:.2f}"])
    return TextTable(["regret", "runs", "Contextual", "Auto", "ratio"], rows)


def clicks(random, arms):
    return 0.02 * random.lognormal(0, 0.5, arms)


FORMS = {
    name: getattr(shelves, name)
    for name in ("tags", "embeddings", "budgets", "towers", "rules", "crowds", "hours", "networks")
} | {"tags in other words": partial(shelves.tags, prefix="xt")}
MOVING = {
    "catalogue, daily level": (partial(shelves.moving, level=0.8), 2),
    "catalogue, ageing items": (partial(shelves.moving, ageing=2), 4),
    "catalogue, wandering items": (partial(shelves.moving, wander=1, turnover=None, items=20), 4),
    **{
        f"5 arms, {kind}": (partial(shelves.swings, kind=kind), 80)
        for kind in ("rise", "sale", "wave", "failure")
    },
}
USELESS = {
    "contexts, 10 arms": (lambda r: shelves.useless_contexts(r, r.random(10), 2000), 100),
    "contexts, 4 arms at 2%": (lambda r: shelves.useless_contexts(r, clicks(r, 4), 10_000), 40),
    "contexts, 5 normal arms": (
        lambda r: shelves.useless_contexts(r, r.normal(size=5), 8000, noise=1.0),
        60,
    ),
    "features, 50 arms at 2%": (lambda r: shelves.useless_features(r, clicks(r, 50), 20_000), 24),
    "both, on the catalogue": (partial(shelves.catalogue, signal=0), 6),
}
UNSEEN = {
    f"{useless}, {arms} arms at {rate:.1%}": (
        partial(shelves.unseen, useless=useless, arms=arms, rate=rate, steps=steps),
        runs,
    )
    for useless, arms, rate, steps, runs in [
        ("numbers", 2, 0.4, 3000, 130),
        ("categories", 3, 0.1, 20_000, 24),
        ("amounts", 6, 0.006, 40_000, 12),
        ("categories", 8, 0.25, 1500, 80),
        ("amounts", 40, 0.06, 15_000, 14),
        ("categories", 600, 0.1, 8000, 4),
        ("features", 3, 0.3, 5000, 100),
        ("features", 12, 0.01, 40_000, 20),
        ("features", 25, 0.15, 10_000, 60),
        ("features", 200, 0.04, 20_000, 12),
        ("features", 1000, 0.3, 8000, 4),
    ]
}
USEFUL = {
    "3 × 4 × 3 page": (shelves.page, 400),
    "20 prices": (shelves.prices, 400),
    "2 arms at 50%": (partial(shelves.segments, arms=2, rate=0.5, steps=5000), 10),
    "10 arms at 0.5%": (partial(shelves.segments, arms=10, rate=0.005, steps=100_000), 4),
    "100 arms at 4%": (partial(shelves.segments, arms=100, rate=0.04, steps=30_000), 4),
    "1,000 items at 4%": (partial(shelves.catalogue, items=1000, steps=10_000), 2),
    "routing by an embedding": (shelves.routing, 2),
}


def speed():
    problem = shelves.catalogue(np.random.default_rng(0), 3000)
    theirs, rows = play(problem, SETTINGS[0])[2], []
    for policy in ("contextual", "lin-ucb", "auto"):
        ours = min(play(problem, policy)[2] for _ in range(3))
        rows.append(
            [policy, digits(ours * 1e6, 3), digits(theirs * 1e6, 3), f"{theirs / ours:.0f}×"]
        )
    return TextTable(["µs for a ranking and its updates", "ours", "VW", "ratio"], rows)


def growth():
    """The time of a choice and its update, as one size grows."""
    random, rows = np.random.default_rng(0), []
    sizes = [(10, 0, n) for n in (20, 200, 2000)] + [(50, n, 4) for n in (2, 20, 200)]
    for arms, traits, numbers in [*sizes, (500, 20, 4), (5000, 20, 4)]:
        items = [
            dict(enumerate(row)) or None for row in random.normal(size=(arms, traits)).tolist()
        ]
        bandit, times = ma.Bandit(dict(enumerate(items)), "contextual", 0), []
        for context in random.normal(size=(600, numbers)):
            reward, start = random.random() < 0.2, time.perf_counter()
            arm, middle = bandit.choose(context), time.perf_counter()
            bandit.update(arm, reward, context)
            times.append([middle - start, time.perf_counter() - middle])
        medians, worst = np.median(times[20:], axis=0), np.max(times[20:], axis=0)
        rows.append([*map(str, (arms, traits, numbers)), digits(medians.sum() * 1e6, 3)])
        rows[-1].append(f"{max(worst / medians):.1f}×")
    return TextTable(["arms", "their features", "context", "µs", "slowest call over median"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {
        "catalogue": lambda: beside_wabbit({"catalogue": shelves.catalogue}, options.runs),
        "forms": lambda: beside_wabbit(FORMS, options.runs),
        "useless": partial(beside_auto, USELESS),
        "unseen": partial(beside_auto, UNSEEN),
        "useful": partial(beside_auto, USEFUL),
        "moving": partial(beside_auto, MOVING),
        "speed": speed,
        "growth": growth,
    }
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=2, help="beside Vowpal Wabbit")
    parser.add_argument("--ratings")
    options = parser.parse_args()
    for part in options.parts or parts:
        print(parts[part](), end="\n\n", flush=True)
    if options.ratings:
        import pandas as pd

        films = partial(shelves.films, ratings=pd.read_csv(options.ratings))
        print(beside_wabbit({"films": films}, options.runs, column=1))


if __name__ == "__main__":
    main()
