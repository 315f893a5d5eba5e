"""Regret against Thompson sampling's, for every policy, on problems of many kinds.

    python -m benchmarks.regret auto                     # the steady and the moving tables
    python -m benchmarks.regret --family steady          # one table, every policy
    python -m benchmarks.regret auto imed --scale 4      # a chosen few, four times the runs
    python -m benchmarks.regret auto --family held-out   # problems that Auto was not fitted on
    python -m benchmarks.regret auto --floor auto --delay 100

A cell is the policy's mean regret, then its 99th percentile (the 90th where rates move), each over
Thompson's. A policy that takes a horizon appears with it (+h) and without; a blank means that it
refuses such rewards, and its geometric mean leaves that problem out. MULTIARM_DATA names the folder
of public data.
"""

import argparse
import csv
import functools
import math
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import multiarm as ma
from multiarm.policies.registry import as_policy, catalogue

LANES = 64  # runs are played in groups of this many
PHASES = 300  # in which an arm's own change is played out


@dataclass(frozen=True)
class Case:
    """`means(rng, runs)` gives a row of means for each run, or one row for all."""

    means: Callable
    steps: int
    runs: int
    sd: float | tuple | None = None  # of Gaussian rewards
    order: float | tuple | None = None  # the mean size of a sale, for revenue
    batch: int = 1
    delay: int = 0
    level: Callable | None = None  # of the share of the run that is over
    change: Callable | None = None  # likewise: what is added to each arm's mean

    def problem(self, runs, seed):
        rng = np.random.default_rng(seed)
        rows = np.asarray(self.means(rng, runs), float)
        rows = np.broadcast_to(rows, (runs, rows.shape[-1]))
        places = np.broadcast_to(np.arange(rows.shape[1]), rows.shape)
        if not isinstance(self.sd or self.order, tuple):  # those stay with their arms
            places = rng.permuted(places, axis=1)

        def means(over):
            return np.take_along_axis(rows + (self.change(over) if self.change else 0), places, 1)

        moves = {}
        if self.level:
            moves["level"] = [self.level(step / self.steps) for step in range(self.steps)]
        if self.change:
            parts = range(1, PHASES)
            moves["changes"] = {self.steps * i // PHASES: means((i + 0.5) / PHASES) for i in parts}
        if self.order:
            return ma.Revenue(means(0), self.order, **moves)
        if self.sd:
            return ma.Gaussian(means(0.5 / PHASES), self.sd, **moves)
        return ma.Bernoulli(means(0.5 / PHASES), **moves)

    @property
    def noise(self):
        return self.sd if isinstance(self.sd, float) else None

    def thompson(self):
        """Told the kind of reward and, where all arms share one, the true noise."""
        return ma.GaussianThompson(self.noise) if self.sd or self.order else ma.Thompson()


def fixed(*means):
    return lambda rng, runs: means


def uniform(arms, low=0.0, high=1.0):
    return lambda rng, runs: rng.uniform(low, high, (runs, arms))


def normal(arms, mean=0.0, sd=1.0):
    return lambda rng, runs: rng.normal(mean, sd, (runs, arms))


def lognormal(arms, median, spread):
    return lambda rng, runs: median * np.exp(spread * rng.normal(size=(runs, arms)))


def beta(arms, a, b):
    return lambda rng, runs: rng.beta(a, b, (runs, arms))


def data_rows(name):
    with Path(os.environ.get("MULTIARM_DATA", ""), name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def upworthy(rng, runs):
    tests = defaultdict(list)
    for row in data_rows("upworthy.csv"):
        tests[row["test"]].append(int(row["clicks"]) / int(row["impressions"]))
    rates = rng.permutation([each for each in tests.values() if len(each) == 4])
    return np.resize(rates, (runs, 4))


def captions(rng, runs):
    rates = [
        (int(row["funny"]) + int(row["somewhat_funny"])) / int(row["count"])
        for row in data_rows("captions_651.csv")
    ]
    return [rng.choice(np.array(rates), 200, replace=False) for _ in range(runs)]


@functools.cache
def shop_levels():
    """For each ASOS experiment, the rate of metric 1 in each new period, over its median."""
    tests = defaultdict(dict)
    for row in data_rows("asos.csv"):
        if row["metric_id"] == "1":
            users, time = float(row["count_c"]), float(row["time_since_start"])
            tests[row["experiment_id"]].setdefault(time, (users, users * float(row["mean_c"])))
    paths = []
    for _, totals in sorted(tests.items()):
        added = np.diff([totals[time] for time in sorted(totals)], axis=0, prepend=0)
        users, wins = added[(added > 0).all(axis=1)].T
        if len(users) >= 14:
            paths.append(np.clip(wins / users / np.median(wins / users), 0.2, 4))
    return paths


def shop(number):
    return lambda over: (path := shop_levels()[number])[int(over * len(path))]


def wave(size, cycles):
    return lambda over: 1 + size * math.sin(2 * math.pi * cycles * over)


def weekends(over):
    return 2 if int(28 * over) % 7 < 2 else 1


def after(start, *added):
    return lambda over: np.array(added) * (over >= start)


def four(**moves):
    return Case(fixed(0.05, 0.055, 0.06, 0.045), 100_000, 768, **moves)


def drawn(seed, shops):
    """A random moving problem, and a name that describes it. `shops` numbers the levels to use."""
    rng = np.random.default_rng(seed)
    arms = int(rng.choice([2, 2, 2, 3, 3, 4, 4, 5, 6, 8, 10, 20, 40, 100]))
    rate, spread = 0.015 * 10 ** rng.random(), rng.uniform(0.1, 0.4)
    steps = 6_000 * int(rng.integers(5, 18))
    kind = rng.choice(["clicks", "sales", "amounts"], p=[0.76, 0.12, 0.12])
    options = {"sales": {"order": 40.0}, "amounts": {"sd": 3 * rate}}.get(kind, {})
    timing = rng.choice(["", "batch", "delay"], p=[0.7, 0.15, 0.15])
    if timing:
        options[str(timing)] = int(rng.choice([100, 300, 1000]))

    start, factor, day = rng.uniform(0.03, 0.5), 2 ** rng.uniform(-1, 1), rng.integers(7)
    levels = {
        "shop": shop(rng.choice(shops)),
        "cycle": wave(rng.uniform(0.2, 0.5) * rng.choice([-1, 1]), rng.integers(4, 30)),
        "week": lambda over: weekends(over + day / 28),
        "jump": lambda over: factor if over > start else 1,
        "flat": None,
    }
    change = rng.choice(["", "rises", "falls", "walks"], p=[0.76, 0.08, 0.08, 0.08])
    change = "" if kind == "sales" else change  # Revenue takes no changes
    shares = [0.4, 0.1, 0.1, 0, 0.4] if change else [0.7, 0.1, 0.1, 0.1, 0]
    level = rng.choice(list(levels), p=shares)
    if change:
        rates, at = np.sort(rate * np.exp(spread * rng.normal(size=arms))), rng.uniform(0.2, 0.6)
        rates, own = rates * min(1, 0.18 / rates[-1]), np.eye(arms)
        other, walk = rng.integers(arms - 1), rng.normal(0, 0.02, (100, arms)).cumsum(axis=0)
        options["change"] = {
            "rises": after(at, *own[other] * (rates[-1] * rng.uniform(1.1, 1.35) - rates[other])),
            "falls": after(at, *own[-1] * (rates[-2] * rng.uniform(0.5, 0.9) - rates[-1])),
            "walks": lambda over: rates * np.expm1(walk[int(over * 100)].clip(-1, 0.3)),
        }[change]

    def means(rng, runs):
        rows = np.atleast_2d(rates) if change else lognormal(arms, rate, spread)(rng, runs)
        return rows * np.minimum(1, 0.25 / rows.max(axis=1, keepdims=True))  # a level reaches 4

    name = "-".join(
        filter(None, [str(seed), level, str(arms), kind * (kind != "clicks"), change, timing])
    )
    return name, Case(means, steps, 256 if arms < 20 else 128, level=levels[level], **options)


WALK = np.random.default_rng(3).normal(0, 0.0015, (500, 5)).cumsum(axis=0).clip(-0.08, 1)
NEEDLE = fixed(0.5, *[0.4] * 9)
FAMILIES = {
    "steady": {
        "uniform-10": Case(uniform(10), 1_000, 4096),
        "uniform-100": Case(uniform(100), 3_000, 256),
        "two-close": Case(fixed(0.9, 0.8), 5_000, 4096),
        "needle": Case(NEEDLE, 10_000, 512),
        "needle-batched": Case(NEEDLE, 10_000, 512, batch=100),
        "rare": Case(fixed(0.1, *[0.05, 0.02, 0.01] * 3), 20_000, 512),
        "clicks-50": Case(lognormal(50, 0.02, 0.5), 20_000, 128),
        "upworthy": Case(upworthy, 15_000, 1024),
        "captions": Case(captions, 20_000, 64),
        "gaussian-10": Case(normal(10), 1_000, 4096, sd=1.0),
        "revenue": Case(normal(8, 500, 50), 5_000, 1024, sd=200.0),
        "long": Case(fixed(0.55, 0.45), 1_000_000, 128),
    },
    "moving": {
        "steady": four(),
        "cycle-up": four(level=wave(0.5, 14)),
        "cycle-down": four(level=wave(-0.5, 14)),
        "decay": four(level=lambda over: 0.5 + 1.5 * math.exp(-4 * over)),
        "growth": four(level=lambda over: 0.5 + 1.5 * over),
        "sale-starts": four(level=lambda over: 2 if over >= 0.05 else 1),
        "sale-ends": four(level=lambda over: 2 if over < 0.1 else 1),
        "loser-improves": four(change=after(0.5, 0.02, 0, 0, 0)),
        "best-breaks": four(change=after(0.5, 0, 0, -0.04, 0)),
        "novelty": four(change=lambda over: np.array([0, 0, 0, 0.03 * math.exp(-5 * over)])),
    },
    # Auto's constants were fitted on the seeds below 48 and the shops below 21.
    "moving-held-out": dict(drawn(seed, range(21, 35)) for seed in range(100, 136)),
    "moving-hard": {
        "own-walks": Case(
            fixed(*[0.1] * 5), 50_000, 768, change=lambda over: WALK[int(over * 500)]
        ),
        "third-rises": Case(
            fixed(0.07, 0.06, 0.05), 90_000, 512, level=weekends, change=after(0.3, 0, 0, 0.04)
        ),
        "far-apart": Case(fixed(0.3, 0.5), 20_000, 2048, level=wave(0.5, 7)),
        "shop-3": Case(lognormal(3, 0.06, 0.15), 60_000, 768, level=shop(5)),
        "shop-20": Case(lognormal(20, 0.03, 0.35), 60_000, 256, level=shop(9)),
        "shop-late": Case(lognormal(4, 0.05, 0.2), 80_000, 512, delay=1_000, level=shop(13)),
        "shop-batched": Case(lognormal(5, 0.05, 0.2), 50_000, 1024, batch=1_000, level=shop(10)),
    },
    # None of these was among the problems on which Auto's constants were fitted.
    "held-out": {
        "three-short": Case(uniform(3), 100, 8192),
        "thirty-short": Case(uniform(30), 300, 2048),
        "thousand": Case(uniform(1000), 5_000, 64),
        "thousand-clicks": Case(lognormal(1000, 0.01, 0.7), 10_000, 64),
        "ab-test": Case(fixed(0.10, 0.12), 30_000, 1024),
        "per-mille": Case(fixed(0.001, 0.002, 0.004), 50_000, 512),
        "near-one": Case(uniform(6, 0.95, 0.995), 8_000, 1024),
        "ladder": Case(fixed(*np.linspace(0.2, 0.6, 15)), 6_000, 512),
        "needle-40": Case(fixed(0.15, *[0.05] * 39), 15_000, 256),
        "u-shaped": Case(beta(12, 0.5, 0.5), 2_000, 1024),
        "big-batches": Case(lognormal(5, 0.05, 0.4), 20_000, 512, batch=1_000),
        "far-offset": Case(normal(4, -1e6, 0.003), 3_000, 2048, sd=0.01),
        "quiet": Case(normal(20), 1_000, 1024, sd=0.2),
        "unequal-noise": Case(normal(4, 0, 0.5), 4_000, 2048, sd=(0.3, 1, 1, 3)),
        "sales": Case(lognormal(4, 0.05, 0.4), 20_000, 512, order=40.0),
        "prices": Case(fixed(0.2, 0.12, 0.07, 0.02), 20_000, 512, order=(10, 20, 50, 100)),
    },
    # Where a search over some hundreds of random problems found Auto at its worst.
    "hard": {
        "close-second": Case(fixed(0.73, 0.64, *np.linspace(0.2, 0.5, 18)), 6_000, 16_384),
        "few-clicks": Case(lognormal(2, 0.018, 0.6), 700, 16_384),
        "few-sales": Case(lognormal(2, 0.045, 0.5), 1_500, 16_384, order=50.0),
        "obvious": Case(fixed(0.01, 0.99), 2_000, 16_384),
    },
}


def variants(specs, steps, noise=None):
    """The policies by label. One that assumes a range unless told the noise is told it."""
    found = {}
    for spec in specs or [name for name, kind in catalogue().items() if not kind.contextual]:
        parameters = as_policy(spec).parameters()
        told = {"noise": noise} if noise and {"bounds", "noise"} <= parameters.keys() else {}
        found[spec] = as_policy(spec, **told)
        if parameters.get("horizon", 0) is None:
            found[f"{spec}+h"] = as_policy(spec, horizon=steps, **told)
    return found


def measure(case, options):
    """Thompson's regret in each run, and that of each policy which takes such rewards."""
    runs = LANES * max(1, round(case.runs * options.scale / LANES))
    problem = case.problem(runs, options.seed)
    policies = {
        label: policy
        for label, policy in variants(options.policies, case.steps, case.noise).items()
        if policy.reward_range()[0] <= problem.bounds[0]
        and policy.reward_range()[1] >= problem.bounds[1]
    }
    result = ma.simulate(
        problem,
        {"baseline": case.thompson(), **policies},
        case.steps,
        runs,
        options.seed,
        batch=case.batch,
        delay=options.delay or case.delay,
        floor=options.floor,
        workers=options.workers,
        progress=False,
    )
    return result["baseline"].regret, {label: result[label].regret for label in policies}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("policies", nargs="*", help="as on the command line; by default all")
    parser.add_argument("--family", choices=FAMILIES, nargs="+", default=["steady", "moving"])
    parser.add_argument("--only", nargs="+", metavar="PROBLEM")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--delay", type=int, default=0)
    parser.add_argument("--floor", type=lambda x: x if x == "auto" else float(x), default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for family in options.family:
        print(f"\n{family}\n")
        table(family, options)


def table(family, options):
    percentile = 90 if family.startswith("moving") else 99
    labels, ratios = list(variants(options.policies, 1_000)), defaultdict(list)

    def show(*cells):
        widths = [
            max(map(len, FAMILIES[family])) + 2,
            6,
            16,
            8,
            *(max(len(label), 11) for label in labels),
        ]
        print("|", " | ".join(map(str.ljust, cells, widths)), "|", flush=True)

    show("Problem", "Runs", "Thompson", f"Its {percentile}th", *labels)
    show(*["---"] * (4 + len(labels)))
    for name, case in FAMILIES[family].items():
        if options.only and name not in options.only:
            continue
        try:
            baseline, regrets = measure(case, options)
        except FileNotFoundError as missing:
            show(name, f"skipped: MULTIARM_DATA has no {Path(missing.filename).name}")
            continue
        mean, tail = baseline.mean(), np.percentile(baseline, percentile)
        cells = dict.fromkeys(labels, "")
        for label, regret in regrets.items():
            ratios[label].append(regret.mean() / mean)
            cells[label] = (
                f"{ratios[label][-1]:.2f} / {np.percentile(regret, percentile) / tail:.2f}"
            )
        error = baseline.std() / np.sqrt(len(baseline))
        figures = f"{len(baseline):,}", f"{rounded(mean, 3)} ± {rounded(error, 1)}"
        show(name, *figures, rounded(tail, 3), *cells.values())
    means = [f"{np.exp(np.log(ratios[x]).mean()):.3f}" if ratios[x] else "" for x in labels]
    show("Geometric mean", "", "", "", *means)


def rounded(value, digits):
    return f"{float(f'{value:.{digits}g}'):,g}"


if __name__ == "__main__":
    main()
