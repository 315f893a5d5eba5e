"""Contextual policies beside their peers: python -m benchmarks.contexts [mistakes|noisy|speed]

It needs the `peers` extra, and for the three UCI sets MULTIARM_DATA. `--more FILE` adds a
labelled file with no header and the label last.
"""

import argparse
import functools
import os
import time
from pathlib import Path

import numpy as np

import multiarm as ma
from multiarm.display.text import TextTable, digits

ALPHAS = (0.1, 0.3, 1.0)
UCI = {"mushroom.data": (0, 0), "shuttle.trn": (-1, 0), "pendigits.tra": (-1, 1)}


def read(path, label=-1, skip=0):
    rows = [line.replace(",", " ").split() for line in Path(path).read_text().splitlines()[skip:]]
    labels = [row.pop(label) for row in rows if row]

    def cell(text):
        return float(text) if text.lstrip("-").replace(".", "", 1).isdigit() else text

    return ma.Labelled([dict(enumerate(map(cell, row))) for row in rows if row], labels)


def uci():
    folder = os.environ.get("MULTIARM_DATA")
    if not folder:
        print("The UCI sets are left out: MULTIARM_DATA does not name their folder.")
    return {Path(name).stem: read(Path(folder, name), *UCI[name]) for name in UCI if folder}


def bundled():
    from sklearn import datasets

    names = ("iris", "wine", "breast_cancer", "digits")
    return {
        name: ma.Labelled(*getattr(datasets, f"load_{name}")(return_X_y=True)) for name in names
    }


def standardised(problem):
    spread = problem.rows.std(axis=0)
    rows = (problem.rows - problem.rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return ma.Labelled(rows, problem.labels)


def regret(problem, policy, runs, steps=None):
    result = ma.simulate(problem, {"it": policy}, steps, runs, workers=1, progress=False)
    return result["it"].regret.mean()


def wabbit(contexts, means):
    """SquareCB's mistakes, and its seconds a step once the lines of text are written."""
    from vowpalwabbit import Workspace

    learner = Workspace("--cb_explore_adf --squarecb -q sa --quiet")
    lines = [
        "shared |s " + " ".join(f"f{i}:{x:.6g}" for i, x in enumerate(row) if x) for row in contexts
    ]
    arms = [f"|a a{arm}" for arm in range(means.shape[1])]
    draws, mistakes = np.random.default_rng(0).random(len(lines)), 0
    start = time.process_time()
    for line, paid, draw in zip(lines, means.tolist(), draws, strict=True):
        chances = learner.predict([line, *arms])
        arm = min(int(np.searchsorted(np.cumsum(chances), draw)), len(arms) - 1)
        told = f"0:{-paid[arm]}:{chances[arm]} {arms[arm]}"
        learner.learn([line, *arms[:arm], told, *arms[arm + 1 :]])
        mistakes += 1 - paid[arm]
    return mistakes, (time.process_time() - start) / len(lines)


def mistakes(problems, title):
    rows, ratios = [], []
    for name, problem in problems.items():
        runs, scaled = min(max(20_000 // problem.steps, 2), 40), standardised(problem)
        ours = regret(problem, "contextual", runs)
        linear = min(regret(scaled, ma.LinUCB(alpha), runs) for alpha in ALPHAS)
        theirs = np.mean([wabbit(*scaled.episode(run=run))[0] for run in range(-(-runs // 4))])
        ratios.append([ours / linear, ours / theirs])
        shares = [digits(each / problem.steps, 3) for each in (ours, linear, theirs)]
        rows.append([name, *shares, *(f"{each:.2f}×" for each in ratios[-1])])
    means = np.exp(np.log(ratios).mean(axis=0))
    rows.append(["geometric mean", "", "", "", *(f"{each:.2f}×" for each in means)])
    note = "The share of mistakes in one pass. The peers get standardised features; we do not."
    return TextTable([title, "Contextual", "best LinUCB", "VW", "of LinUCB", "of VW"], rows, [note])


def noisy():
    rows = []
    for shape in [(10, 20, 1.0), (5, 10, 0.5), (3, 8, 0.2), (4, 5, 0.1), (2, 3, 0.05)]:
        problem = ma.Linear(*shape)
        theirs = min(regret(problem, ma.LinUCB(alpha), 10, 5000) for alpha in (*ALPHAS, 2))
        name = "linear: {} arms, {} features, noise {}".format(*shape)
        rows.append([name, "best LinUCB", regret(problem, "contextual", 10, 5000), theirs])
    rows = [[name, peer, digits(a, 3), digits(b, 3), f"{a / b:.2f}×"] for name, peer, a, b in rows]
    return TextTable(["regret in 5,000 steps", "peer", "Contextual", "theirs", "ratio"], rows)


def each_step(job, steps, tries=3):
    """The least CPU time, in seconds."""
    times = []
    for _ in range(tries):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times) / steps


def stepping(policy, contexts, means):
    paid = means.tolist()

    def job():
        bandit = ma.Bandit(means.shape[1], policy, seed=0)
        for context, rewards in zip(contexts, paid, strict=True):
            arm = bandit.choose(context)
            bandit.update(arm, rewards[arm], context)

    return each_step(job, len(paid))


def pymab_stepping(contexts, means):
    from pymab.policies import LinUCBPolicy

    arms, random = means.shape[1], np.random.default_rng(0)
    tiled, paid = np.repeat(contexts[:, None], arms, axis=1), means.tolist()

    def job():
        policy = LinUCBPolicy(n_arms=arms, n_features=contexts.shape[1])
        for context, rewards in zip(tiled, paid, strict=True):
            arm = policy.select_action(context=context, rng=random)
            policy.update(action=arm, reward=rewards[arm], context=context)

    return each_step(job, len(paid))


def speed(problems):
    from mabwiser.mab import MAB, LearningPolicy

    contexts, means = ma.Linear(10, 20).episode(steps=100_000)
    few = contexts[:5000], means[:5000]
    rows = [["LinUCB: choose and update", "pymab", stepping("lin-ucb", *few), pymab_stepping(*few)]]
    arms = np.random.default_rng(0).integers(10, size=len(means))
    log = arms, means[np.arange(len(arms)), arms], contexts
    for name, peer in [
        ("LinUCB", LearningPolicy.LinUCB()),
        ("LinThompson", LearningPolicy.LinTS()),
    ]:
        ours, theirs = ma.Bandit(10, name), MAB(list(range(10)), peer)
        for work, arguments, jobs in [
            ("bulk learning", log, (ours.update_many, theirs.partial_fit)),
            ("bulk choices", [contexts], (ours.choose_many, theirs.predict)),
        ]:
            times = [each_step(functools.partial(job, *arguments), len(arms)) for job in jobs]
            rows.append([f"{name}: {work}", "mabwiser", *times])
    for name, problem in problems.items():
        episode = problem.episode(steps=5000)
        rows.append(
            [f"Contextual: {name}", "VW", stepping("contextual", *episode), wabbit(*episode)[1]]
        )
    rows = [[*row, digits(a * 1e6, 3), digits(b * 1e6, 3), f"{b / a:.1f}×"] for *row, a, b in rows]
    note = "The linear rows have 10 arms and 20 features. A ratio is their time over ours."
    return TextTable(["µs of CPU a row", "peer", "ours", "theirs", "ratio"], rows, [note])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["mistakes", "noisy", "speed"])
    parser.add_argument("--more", nargs="+", default=[], type=Path)
    options = parser.parse_args()
    problems = uci() if options.part != "noisy" else {}
    if options.part in (None, "mistakes"):
        more = {path.stem: read(path) for path in options.more}
        for title, sets in [("UCI", problems), ("scikit-learn", bundled()), ("more", more)]:
            if sets:
                print(mistakes(sets, title), end="\n\n", flush=True)
    if options.part in (None, "noisy"):
        print(noisy(), end="\n\n", flush=True)
    if options.part in (None, "speed"):
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # or BLAS's idle threads would count as the peer's CPU time
            print(speed(problems))


if __name__ == "__main__":
    main()
