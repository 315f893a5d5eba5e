"""How long the calls of a live catalogue take: a ranking, in Python and over HTTP, and the rest."""

import functools
import random
import statistics
import tempfile
import time

import multiarm as ma
from benchmarks.faults import TOKEN, Server

ON_SHOW, TURNOVER = 10_000, 100_000
luck = random.Random(0)


def items(start, count):
    return {
        f"i{n}": {"brand": f"b{n % 20}", "price": n % 97, "tags": [f"t{n % 7}"]}
        for n in range(start, start + count)
    }


def visit(decide, reward, contextual=True):
    """The milliseconds of one decision."""
    context = {"hour": luck.random(), "device": luck.choice("ab")} if contextual else None
    start = time.perf_counter()
    made = decide(context=context)
    taken = time.perf_counter() - start
    if luck.random() < 0.1:
        reward(made.id, 1, made.arms[-1])
    return 1000 * taken


def decisions(store, path):
    """Each way has its own experiment of the same age, since a model grows as it learns."""
    with Server(path) as server:
        client = ma.Client(server.url, TOKEN, timeout=120)
        for count in 2, 50, ON_SHOW:
            arms, slots = (2, 1) if count == 2 else (items(0, count), 3)
            test = store.create(f"python-{count}", arms, slots=slots, window=0.05)
            client.create(name := f"http-{count}", arms, slots=slots, window=0.05)
            http = [functools.partial(call, name) for call in (client.decide, client.reward)]
            ways = (test.decide, test.reward), http
            times = [[visit(*way, count > 2) for way in ways] for _ in range(300)]
            for age, rows in {"first 3": times[:3], "last 100": times[-100:]}.items():
                python, served = map(statistics.median, zip(*rows, strict=True))
                print(f"{count:6,} arms, {age:8}: Python {python:5.2f} ms, HTTP {served:5.2f} ms")


def slowest(store):
    """In Python, where one decision in many takes the snapshot. The first one loads the policy."""
    names = [*(arms := items(0, ON_SHOW))]
    for offered in ON_SHOW, 50:
        test = store.create(f"slowest-{offered}", arms, slots=3, window=0.05)

        def decide(context, test=test, offered=offered):
            among = luck.sample(names, offered) if offered < ON_SHOW else None
            return test.decide(context=context, among=among)

        times = sorted([visit(decide, test.reward) for _ in range(1500)][1:])
        figures = f"median {times[750]:.1f}, 99% {times[-15]:.1f}, slowest {times[-1]:.0f} ms"
        print(f"{offered:6,} of {ON_SHOW:,} on offer: {figures}")


def upkeep(store, folder):
    def timed(name, call, *given):
        start = time.process_time()
        call(*given)
        print(f"  {name:28} {time.process_time() - start:6.2f} s of CPU", flush=True)

    test = store.create("upkeep", items(0, ON_SHOW), slots=3, window=1e-3, holdout=0.9)
    for start in range(0, TURNOVER + 1, ON_SHOW):
        if start:
            timed("set_arms, all new", test.set_arms, items(start, ON_SHOW))
        test.decide_many(1000)
        if start in (0, TURNOVER):
            print(f"After a turnover of {start:,}:")
            timed("set_arms, no change", test.set_arms, items(start, ON_SHOW))
            timed("set_arms, 100 new", test.set_arms, items(start + 100, ON_SHOW))
            timed("report", test.report)
            timed("export", test.export, f"{folder}/log.csv")
            timed("analyze the export", ma.analyze, f"{folder}/log.csv")


def main():
    with tempfile.TemporaryDirectory() as folder, ma.connect(path := f"{folder}/w.db") as store:
        decisions(store, path)
        slowest(store)
        upkeep(store, folder)


if __name__ == "__main__":
    main()
