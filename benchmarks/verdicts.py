"""How soon a verdict comes, and how often it is wrong. Seeded."""

import argparse

import numpy as np

import multiarm as ma
from multiarm.display.text import TextTable
from multiarm.inference.comparison import Comparison
from multiarm.inference.evidence import Evidence, Question, epoch
from multiarm.inference.statistics import Statistics
from multiarm.inference.verdict import reports

LOOKS = 100


def compared(count, total, squares, most=1, **question):
    """From sums by [..., arm] of rewards from 0 to `most`."""
    columns = {"count": count, "total": total, "squares": squares, "lowest": 0, "highest": most}
    return Comparison(Statistics.from_columns(columns)[..., None, :], Question(**question))


def ever_won(random, runs, users, rates, sizes=1.0, bounds=(0, 1)):
    """The share of runs with a winner at any look. Arm k pays sizes[k] at rates[k]."""
    hits = random.binomial(users, rates, (runs, LOOKS, len(rates))).cumsum(1)
    counts = np.arange(1, LOOKS + 1)[:, None] * np.asarray(users) + 0 * hits
    sizes = np.asarray(sizes)
    sums = counts, hits * sizes, hits * sizes**2, (hits > 0) * sizes
    return compared(*sums, bounds=bounds).decided.any(1).mean()


def orders(random, runs, rate, sigma, mean=1.0, users=100, cap=np.inf):
    """Sums by [run, look] for so many more users a look, who place log-normal orders."""
    look = np.repeat(np.arange(runs * LOOKS), random.binomial(users, rate, runs * LOOKS))
    size = np.minimum(random.lognormal(-(sigma**2) / 2, sigma, len(look)) * mean / rate, cap)
    found = np.zeros((3, runs * LOOKS))
    for row, (add, terms) in enumerate([(np.add, size), (np.add, size**2), (np.maximum, size)]):
        add.at(found[row], look, terms)
    total, squares, most = found.reshape(3, runs, LOOKS)
    return np.array([total.cumsum(1), squares.cumsum(1), np.maximum.accumulate(most, 1)])


def won_unbounded(first, second):
    """As `ever_won`, for two arms' `orders` and no bounds."""
    totals, squares, most = np.stack([first, second], -1)
    counts = 100.0 * np.arange(1, LOOKS + 1)[:, None] + 0 * totals
    return compared(counts, totals, squares, most).decided.any(1).mean()


def clustered(random, runs, units, size, looks=LOOKS, lift=0.0):
    """The share of runs with a winner, where each unit has its own rate and gathers its rows."""
    rates = random.beta(*((2, 18) if size > 50 else (0.5, 4.5)), (runs, 1, 2, units))
    rates = np.minimum(rates + np.array([[0], [lift]]), 1)
    shown = random.poisson(size / looks, (runs, looks, 2, units))
    hits, shown = random.binomial(shown, rates).cumsum(1), shown.cumsum(1)
    sums = Statistics.stack(
        [binary(*run).as_units().sum(-1) for run in zip(shown, hits, strict=True)]
    )
    return Comparison(sums[:, :, None]).decided.any(1).mean()


def clicks(random, runs, rate, users):
    hits = random.binomial(users, rate, (runs, LOOKS)).cumsum(1)
    return np.array([hits, hits, hits > 0], float)


def mixture_sprt(count, total, squares, tau):
    """The normal mixture's test at 5%, for two arms."""
    mean = total / count
    variance = ((squares / count - mean**2) / count).sum(-1) + 1e-300
    gain = tau**2 * np.diff(mean)[..., 0] ** 2 / (2 * variance * (variance + tau**2))
    return gain + np.log(variance / (variance + tau**2)) / 2 >= np.log(20)


def median_rows(decided, rows):
    stopped = np.maximum.accumulate(decided, 1).mean(0)
    return np.interp(0.5, stopped, rows, right=np.inf)


def side_by_side(first, second, users, base, **question):
    """The median rows to our verdict and to the mixture SPRT's, on the same data."""
    total, squares, most = np.stack([first, second], -1)
    count = users * np.arange(1, LOOKS + 1)[:, None] + 0 * total
    ours = compared(count, total, squares, most, **question).decided
    theirs = mixture_sprt(count, total, squares, 0.2 * base)
    return [median_rows(each, count[0].sum(-1)) for each in (ours, theirs)]


def poor_arm(random, runs, rate, users):
    """The median rows that rule out an arm beside 10% of 100,000, and that its own likelihood
    ratio against 10% takes to reach 40, were the true rate known in advance."""
    hits, rows = clicks(random, runs, rate, users)[0], users * np.arange(1, LOOKS + 1)
    both = np.stack([hits, 0 * hits + 10_000], -1)
    count = np.stack([rows + 0 * hits, 0 * hits + 100_000], -1)
    oracle = hits * np.log(rate / 0.1) + (rows - hits) * np.log((1 - rate) / 0.9) >= np.log(40)
    return [median_rows(each, rows) for each in (compared(count, both, both).decided, oracle)]


def index(random, mean, error, counts, step):
    scores = mean + error * np.sqrt(0.6 * np.log1p(3 * step / (counts + 1)))
    return (scores == scores.max(-1, keepdims=True)).astype(float)


def greedy(random, mean, error, counts, step):
    return index(random, mean, 0 * error, counts, step)


def thompson(random, mean, error, counts, step):
    draws = mean + error * random.standard_normal((30, *mean.shape))
    return (draws == draws.max(-1, keepdims=True)).mean(0)


def cheat(random, mean, error, counts, step):
    """Knows that both rates are 0.1, and leaves alone whichever arm's luck is most extreme."""
    luck = abs(mean - 0.1) / error
    return (luck == luck.min(-1, keepdims=True)).astype(float)


def binary(shown, hits, chances=None):
    columns = {"count": shown, "total": hits, "squares": hits, "lowest": 0, "highest": 1}
    return Statistics.from_columns(columns, chances)


def shrinking(step):
    """The share of the traffic that is spread evenly."""
    return 0.1 / np.sqrt(1 + step / 1000)


def trickle(step):
    """An even split until a verdict is due, and then about what a beaten arm gets live."""
    return 1 if step < 1600 else 0.01


def bandit_looks(random, runs, rule, rates, drift, holdout=0.0, floor=shrinking):
    """At each look: statistics by [run, epoch, arm], the holdout's, and the gain over arm 0."""
    sums = held = Statistics.empty(runs, epoch(LOOKS * 100) + 1, len(rates))
    earned, first = np.zeros(runs), np.arange(len(rates)) == 0
    for step in range(0, LOOKS * 100, 25):
        counts, hits = sums.count.sum(1), sums.total.sum(1)
        mean = (hits + 1) / (counts + 2)
        chances = rule(random, mean, np.sqrt(mean * (1 - mean) / (counts + 2)), counts, step)
        share = floor(step)
        chances = (1 - share) * chances / chances.sum(-1, keepdims=True) + share / len(rates)
        now, paying = (
            (np.arange(sums.shape[1]) == epoch(step))[:, None],
            np.add(rates, drift(step / LOOKS / 100)),
        )
        shown = random.multinomial(25, chances)[:, None] * now
        sums += binary(shown, random.binomial(shown, paying), chances[:, None])
        if holdout:
            shown = random.poisson(25 * holdout, (runs, 1, 1)) * now * first
            held += binary(shown, random.binomial(shown, paying))
        earned += 25 * (chances @ paying - paying[0])
        if step % 100 == 75:
            yield sums[:, : epoch(step) + 1], held[:, : epoch(step) + 1], earned / (step + 25)


def bandit_traffic(random, runs, rule, rates, drift=lambda time: 0.0):
    """The share of runs with a winner at any look, without and with the logged probabilities."""
    won = np.zeros((2, runs), bool)
    for sums, _, _ in bandit_looks(random, runs, rule, rates, drift):
        won |= [Comparison(each).decided for each in (sums.unweighted().sum(1, True), sums)]
    return won.mean(1)


def live_reports(random, runs, rule, rates, drift=lambda time: 0.0, holdout=0.0, floor=shrinking):
    """Over 20 looks, the share of runs whose gain is always covered, and in which a check fails."""
    covered, failed = np.ones(runs, bool), np.zeros(runs, bool)
    for look, (sums, held, truth) in enumerate(
        bandit_looks(random, runs, rule, rates, drift, holdout, floor)
    ):
        if look % 5 == 4:
            parts = {"": sums, "-holdout": held} if holdout else {"": sums}
            labels = [f"s{each}{end}" for end in parts for each in range(sums.shape[1])]
            both = Statistics.stack([*parts.values()], lambda each: np.concatenate(each, 1))
            arms = range(len(rates))
            found = reports(
                [Evidence(arms, both[run], labels) for run in range(runs)], Question(control=0)
            )
            low, high = np.array([(each.gain.low, each.gain.high) for each in found]).T
            covered &= ~((truth < low) | (truth > high))
            failed |= [bool(each.problems) for each in found]
    return covered.mean(), failed.mean()


def withheld(random, runs, rates, users):
    """Of the runs with a verdict on sound data, those in which a check has failed by then."""
    shown = random.multinomial(users * len(rates), [1 / len(rates)] * len(rates), (runs, 20))
    sums = binary(shown, random.binomial(shown, rates))
    decided, failed = np.zeros((2, runs), bool)
    for look in range(1, 21):
        going = np.flatnonzero(~decided)
        evidence = [Evidence(range(len(rates)), sums[run, :look], ordered=True) for run in going]
        failed[going] |= np.array(
            [bool(each.problems) for each in reports(evidence, Question())], bool
        )
        decided |= Comparison(sums[:, :look]).decided
    return failed[decided].mean()


def draw_logs(random, runs, chances, rates):
    """Logs side by side, from each arm's chance and rate by [row, arm]."""
    row = np.repeat(np.arange(len(chances)), runs)
    arm = (random.random((len(row), 1)) > chances.cumsum(1)[row, :-1]).sum(1)
    return {
        "run": np.tile(np.arange(runs), len(chances)),
        "arm": arm,
        "reward": random.random(len(row)) < rates[row, arm],
        "probability": chances[row, arm],
    }


def phases(rows, *values):
    return np.repeat(np.array(values, float), rows // len(values), axis=0)


def analysed(random, runs, chances, rates):
    """The share of logs in which `analyze` names a winner, without and with the probabilities."""
    logs = draw_logs(random, runs, chances, rates)
    raw = {"probability": False, "period": False}
    reports = [ma.analyze(logs, by="run", **options) for options in (raw, {})]
    return [np.mean([each.winner is not None for each in found.values()]) for found in reports]


def show(header, rows):
    cells = [[name, *(f"{x:.1%}" for x in np.atleast_1d(shares))] for name, shares in rows.items()]
    print(TextTable(header, cells), end="\n\n", flush=True)


def sooner(r, runs):
    """Rows to a verdict."""
    many, found = 10 * runs, {}
    for low, high, users in [
        (0.1, 0.12, 60),
        (0.01, 0.012, 700),
        (0.1, 0.102, 8000),
        (0.1, 0.105, 1200),
        (0.1, 0.11, 250),
        (0.1, 0.15, 15),
        (0.1, 0.2, 5),
    ]:
        pair = clicks(r, many, low, users), clicks(r, many, high, users)
        found[f"{100 * low:g}% and {100 * high:g}%"] = side_by_side(*pair, users, low)
    for name, users, question in [
        ("", 450, {}),
        (", cap=500", 450, {"cap": 500}),
        (", bounds=(0, 5000)", 1000, {"bounds": (0, 5000)}),
    ]:
        cap = question.get("cap", 5000)
        pair = (orders(r, many // 2, rate, 1, 50 * rate, users, cap) for rate in (0.05, 0.06))
        found[f"5% and 6% buy{name}"] = side_by_side(*pair, users, 2.5, **question)
    poor = {
        f"{rate:.0%}": poor_arm(r, many, rate, users)
        for rate, users in [(0.01, 2), (0.02, 3), (0.05, 8)]
    }
    for header, rows in [
        (["Median rows", "multiarm", "mixture SPRT"], found),
        (["A poor arm beside 10%", "multiarm", "known rate"], poor),
    ]:
        cells = [[name, f"{a:,.0f}", f"{b:,.0f}", f"{a / b:.2f}"] for name, (a, b) in rows.items()]
        print(TextTable([*header, "ratio"], cells), end="\n\n", flush=True)


def errors(r, runs):
    """False winners, where the traffic is split evenly or at least steadily."""
    many = 10 * runs
    large = {"users": 100, "rates": [0.1, 0.002], "sizes": [10, 500]}
    show(
        [f"Equal means, {LOOKS} looks, {many:,} runs", "ever a winner"],
        {
            "2 arms at 10%": ever_won(r, many, 50, [0.1] * 2),
            "2 arms at 50%": ever_won(r, many, 500, [0.5] * 2),
            "10 arms at 10%": ever_won(r, many, 100, [0.1] * 10),
            "a 95:5 split": ever_won(r, many, [190, 10], [0.1] * 2),
            "rare large orders, with bounds": ever_won(r, many, **large, bounds=(0, 500)),
            "rare large orders, no bounds": ever_won(r, many, **large, bounds=None),
            "ten times rarer and larger, no bounds": ever_won(
                r, many, 100, [0.1, 0.0002], [10, 5000], None
            ),
        },
    )
    fixed, usual = orders(r, many, 0.1, 0), orders(r, many, 0.1, 1)
    more, seldom = orders(r, many, 0.15, 1, mean=1.5), orders(r, many, 0.005, 1, mean=0.05)
    plain, huge = orders(r, many, 0.1, 0, mean=0.5), orders(r, many, 0.001, 0, mean=0.5)
    hidden = np.array([*(plain + huge)[:2], np.maximum(plain, huge)[2]])
    show(
        [f"Orders without bounds, {LOOKS} looks, {many:,} runs", "ever a winner"],
        {
            "equal; log-normal, sigma 2": won_unbounded(fixed, orders(r, many, 0.1, 2)),
            "equal; log-normal, sigma 3": won_unbounded(fixed, orders(r, many, 0.1, 3)),
            "equal; rare and log-normal": won_unbounded(fixed, orders(r, many, 0.005, 2)),
            "equal; huge orders behind many plain ones": won_unbounded(fixed, hidden),
            "one arm sells a twentieth as often": won_unbounded(usual, seldom),
            "one arm 50% up; log-normal, sigma 1": won_unbounded(usual, more),
        },
    )
    sizes = [(3, 2000), (5, 2000), (10, 1000), (30, 500), (1000, 8)]
    show(
        [f"Equal arms, units with rates of their own, {LOOKS} looks", "ever a winner"],
        {
            f"{n:,} units an arm of {size:,} rows": clustered(
                r, runs * (1 if n > 50 else 5), n, size
            )
            for n, size in sizes
        },
    )
    show(
        [f"Sound data, 20 looks, {5 * runs:,} runs", "verdicts withheld"],
        {
            "10% and 12%": withheld(r, 5 * runs, [0.1, 0.12], 500),
            "four arms": withheld(r, 5 * runs, [0.1, 0.1, 0.08, 0.125], 500),
        },
    )


def jump(time):
    return 0.4 * (time > 0.35)


def waves(time):
    return 0.2 * np.sin(20 * time) ** 2


def gains(r, runs):
    equal, apart = [0.1, 0.1], [0.1, 0.13, 0.08]
    show(
        [f"The gain, 20 looks, {runs} runs", "always covered", "a check ever fails"],
        {
            "index policy": live_reports(r, runs, index, apart),
            "Thompson, rate jumps": live_reports(r, runs, thompson, apart, jump),
            "equal arms, rate in waves": live_reports(r, runs, index, equal, waves),
            "a 10% holdout, rate jumps": live_reports(r, runs, index, apart, jump, 0.1),
            "a beaten control": live_reports(r, runs, greedy, [0.1, 0.2], floor=trickle),
            "a beaten control that overtakes": live_reports(
                r, runs, greedy, [0.1, 0.2], lambda time: [0.15 * (time > 0.3), 0], floor=trickle
            ),
        },
    )


def traffic(r, runs):
    """A bandit's traffic, and rates that move."""
    few = runs // 2
    equal = [0.1, 0.1]
    show(
        [f"Bandit traffic, {LOOKS} looks, {runs} runs", "winner, raw", "with probabilities"],
        {
            "equal, index policy": bandit_traffic(r, runs, index, equal),
            "equal, Thompson": bandit_traffic(r, runs, thompson, equal),
            "equal, traffic steered to mislead": bandit_traffic(r, runs, cheat, equal),
            "equal, index policy, rate jumps": bandit_traffic(r, runs, index, equal, jump),
            "equal, Thompson, rate in waves": bandit_traffic(r, runs, thompson, equal, waves),
            "10% and 20%, index policy": bandit_traffic(r, runs, index, [0.1, 0.2]),
        },
    )
    n = 12_000
    two, three = phases(n, [0.5, 0.5], [0.99, 0.01]), phases(n, [1 / 3] * 3, [0.98, 0.01, 0.01])
    rise, late = phases(n, [0.1], [0.3]), phases(n, [0.5, 0.5, 0], [1 / 3] * 3, [1 / 3] * 3)
    keen = r.random((n, 1)) < 0.5
    targeted = np.where(keen, [0.9, 0.05, 0.05], [0.1, 0.45, 0.45])
    show(
        [f"Logs of {n:,} rows, {few} runs", "winner, raw", "with probabilities"],
        {
            "2 equal, split and rate shift": analysed(r, few, two, rise + np.zeros(2)),
            "3 equal, split and rate shift": analysed(r, few, three, rise + np.zeros(3)),
            "3 equal, one added late": analysed(
                r, few, late, phases(n, *[[0.05] * 3], *[[0.4] * 3] * 2)
            ),
            "3 equal, one shown to keen users": analysed(
                r, few, targeted, 0.1 + keen * np.full(3, 0.3)
            ),
            "2 arms, the rare one 4 points up": analysed(r, few, two, rise + np.array([0, 0.04])),
            "3 arms, a rare one 6 points up": analysed(
                r, few, three, rise + np.array([0, 0, 0.06])
            ),
        },
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parts = {part.__name__: part for part in (sooner, errors, traffic, gains)}
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for name in [given.only] if given.only else parts:
        parts[name](np.random.default_rng(0), given.runs)
