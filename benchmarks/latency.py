"""The slowest call of a bandit over its median call: python -m benchmarks.latency [WORD ...]

Words pick the rows that hold them. Each row is played three times, and each call counts with its
least CPU time, which leaves out what other programs cost it. The first call of each kind is not
counted, since it may make the model.
"""

import gc
import sys
import time
from collections import defaultdict

import numpy as np

import multiarm as ma
from multiarm.display.text import TextTable, digits


def numbers(count):
    return lambda random, step: random.normal(size=count)


def arriving(random, step):
    """A dict whose categories, tags and keys keep arriving."""
    visitor = {"hour": float(random.integers(24)), f"count {step // 200}": random.random()}
    visitor |= {key: str(random.zipf(1.5)) for key in ("city", "page", "source")}
    return visitor | {"likes": [str(random.zipf(2)) for _ in range(2)]}


def small(random, step):
    """A dict that is quick to learn, with a new category now and then."""
    return {"x": random.random(), "kind": str(random.integers(1 + step // 100))}


def item(random, step):
    return {"brand": str(random.zipf(1.5)), "price": random.lognormal(), "age": random.random()}


def dearer(random, step):
    """An item whose price outgrows the scale of the first ones."""
    return {"price": random.random() + step}


def nothing(random, step):
    return None


CONTEXTS = {"none": nothing, "small": small, "arriving": arriving}
CONTEXTS |= {count: numbers(count) for count in (10, 190, 600, 2000, 3072)}
# The policy, its arms, their features, the context and the steps.
ROWS = [
    *(("auto", arms, nothing, "none", 1000) for arms in (2, 10_000)),
    *(("contextual", 10, nothing, context, 1000) for context in (10, 190, 2000, 3072, "small")),
    *(("contextual", arms, nothing, "arriving", 1000) for arms in (2, 10, 1000)),
    ("contextual", 50, item, "arriving", 1500),
    ("contextual", 50, dearer, "small", 1500),
    ("contextual", 10_000, item, "arriving", 100),
    *(("lin-ucb", 10, nothing, context, 2000) for context in (10, "small")),
    ("lin-ucb", 2, nothing, 190, 3500),
    ("lin-ucb", 10, nothing, "arriving", 1000),
    ("lin-ucb", 50, item, 10, 300),
    ("lin-thompson", 100, nothing, "arriving", 500),
    ("lin-ucb:discount=0.999", 1000, nothing, 10, 1000),
    *(("lin-ucb:discount=0.999", 5, nothing, context, 200) for context in (3072, 600)),
]


def play(policy, arms, features, context, steps):
    """Each call's time. The oldest arm gives way to a new one at every tenth step."""
    random, times = np.random.default_rng(0), defaultdict(list)

    def timed(call, *arguments):
        start = time.thread_time_ns()
        result = call(*arguments)
        times[call.__name__].append(time.thread_time_ns() - start)
        return result

    bandit = ma.Bandit({arm: features(random, 0) for arm in range(arms)}, policy, 0)
    for step in range(steps):
        visitor = CONTEXTS[context](random, step)
        arm = timed(bandit.choose, visitor) if step % 2 else timed(bandit.rank, 2, visitor)[0]
        timed(bandit.update, arm, random.random() < 0.3, visitor)
        if step % 10 == 0:
            timed(bandit.add_arm, arms + step // 10, features(random, step))
            timed(bandit.remove_arm, step // 10)
    return {call: each[1:] for call, each in times.items()}


CALLS = ["choose", "rank", "update", "add_arm", "remove_arm"]


def row(policy, arms, features, context, steps):
    plays = [play(policy, arms, features, context, steps) for _ in range(3)]
    cells = [policy, f"{arms:,}" + " items" * (features is not nothing), str(context)]
    for call in CALLS:
        times = np.min([each[call] for each in plays], axis=0) / 1000
        cells.append(f"{digits(np.median(times), 2)} µs, {times.max() / np.median(times):.0f}×")
    return cells


if __name__ == "__main__":
    gc.disable()  # its pauses are the whole program's
    picked = [each for each in ROWS if all(word in str(each) for word in sys.argv[1:])]
    note = "A cell has the median call, and the slowest call over that."
    print(TextTable(["policy", "arms", "context", *CALLS], [row(*each) for each in picked], [note]))
