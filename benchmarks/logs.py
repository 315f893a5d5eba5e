"""Speed and memory of log analysis beside the best peers. `--rows 50000000` is the full size."""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import multiarm as ma
from multiarm.display.text import TextTable

# Run in a process of its own, so that the peak of memory is the job's. Imports are not timed.
FILE_JOB = """
import sys, time, duckdb, multiarm as ma
path, analyze = sys.argv[1], ma.analyze
start, wall = time.process_time(), time.perf_counter()
{}
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time() - start, time.perf_counter() - wall, int(peak.split()[1]) / 1000)
"""
BARE = """duckdb.sql("SET enable_progress_bar = false")
duckdb.sql(f"SELECT arm, count(*), avg(reward) FROM {} GROUP BY arm").fetchall()"""
ROWS = "'{path}'"
USERS = "(SELECT arm, user_id, count(*), avg(reward) AS reward FROM '{path}' GROUP BY ALL)"
# For each file: whether the split changes, the rows for each user, and its further columns.
PROBABILITY = "round(if(first, share, (1 - share) / 4), 4) AS probability"
FILES = {
    "an even split": (False, 1, ""),
    "a changing split, with probabilities": (True, 1, PROBABILITY),
    "with dates": (True, 1, "DATE '2026-01-01' + floor(30 * progress)::INT AS date"),
    "with timestamps": (True, 1, "make_timestamp(1767225600000000 + 250000 * range) AS timestamp"),
    "users with one row": (False, 1, "'u' || who AS user_id"),
    "users with eight rows": (False, 8, "'u' || who AS user_id"),
}


def seconds(*jobs):
    """Each job's least CPU time, with the jobs taking turns."""
    times = np.zeros((4, len(jobs)))
    for turn, place in np.ndindex(times.shape):
        start = time.process_time()
        jobs[place]()
        times[turn, place] = time.process_time() - start
    return times.min(0)


def make_log(rows, arms):
    random = np.random.default_rng(0)
    probabilities = random.uniform(0.5, 1.5, arms)
    probabilities /= probabilities.sum()
    arm = random.choice(arms, rows, p=probabilities)
    return {
        "arm": arm,
        "reward": 1.0 * (random.random(rows) < 0.1),
        "probability": probabilities[arm],
    }


def against_peers():
    from estimators.bandits import gaussian
    from mabwiser.mab import MAB, LearningPolicy

    log = make_log(10**6, 10)
    names = np.array([f"arm {k}" for k in range(10)])
    named = log | {"arm": names[log["arm"]]}
    pairs = list(zip(log["probability"].tolist(), log["reward"].tolist(), strict=True))

    def vw_interval():
        interval = gaussian.Interval()
        for probability, reward in pairs:
            interval.add_example(probability, reward, 0.1)
        return interval.get()

    def learning(table, arms):
        ours, theirs = ma.UCB1(), LearningPolicy.UCB1()
        return (
            lambda: ma.warm_start(ma.Bandit(arms, ours), table),
            lambda: MAB(arms, theirs).fit(table["arm"], table["reward"]),
        )

    frame = pd.DataFrame(named)
    races = {
        "evaluate, numbered arms; vw-estimators": (lambda: ma.evaluate(log), vw_interval),
        "evaluate, named arms in pandas; vw-estimators": (lambda: ma.evaluate(frame), vw_interval),
        "warm_start, numbered arms; mabwiser": learning(log, list(range(10))),
        "warm_start, named arms; mabwiser": learning(named, names.tolist()),
    }
    rows = []
    for name, jobs in races.items():
        ours, theirs = seconds(*jobs)
        rows.append([name, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / ours:.1f}"])
    return TextTable(["A million rows, 10 arms", "ms", "peer's ms", "times as fast"], rows)


def wide_log(rows):
    """As a warehouse exports it: with users, times, segments and many other columns."""
    random, log = np.random.default_rng(0), pd.DataFrame(make_log(rows, 10))
    log["user_id"] = [f"u{each}" for each in random.integers(0, 10**9, rows)]
    log["timestamp"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(rows), "s")
    log["device"] = random.choice(["phone", "desk", "tablet"], rows)
    return log.assign(**{f"x{k}": random.random(rows) for k in range(24)})


def growth():
    sizes = [(100, 2), (10**5, 10), (10**6, 10), (10**6, 1000), (10**6, 10_000)]
    logs = {f"{size:,} rows, {arms:,} arms": (make_log(size, arms), arms) for size, arms in sizes}
    logs["300,000 rows, 30 columns"] = wide_log(300_000), 10
    rows = []
    for name, (log, arms) in logs.items():
        jobs = [partial(job, log) for job in (ma.analyze, ma.evaluate, ma.replay)]
        jobs.append(lambda log=log, arms=arms: ma.warm_start(ma.Bandit(range(arms)), log))
        rows.append([name])
        for job, taken in zip(jobs, seconds(*jobs), strict=True):
            tracemalloc.start()
            job()
            rows[-1].append(f"{taken * 1e3:.0f}, {tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
            tracemalloc.stop()
    return TextTable(["In memory: ms, MB", "analyze", "evaluate", "replay", "warm_start"], rows)


def write_log(path, size, changing, repeats, more):
    """Five arms, in an even split or with one whose share grows from 20% to 90%."""
    duckdb.sql("SET enable_progress_bar = false")
    who = "range" if repeats == 1 else f"hash(range + 3) % {size // repeats}"
    duckdb.sql(
        "COPY (SELECT 'arm ' || if(first, 0, 1 + hash(who + 7) % 4) AS arm, "
        f"(hash(-range) % 11 = 0)::INT AS reward, {more} FROM (SELECT range, {who} AS who, "
        f"range / {size} AS progress, 0.2 + {0.7 * changing} * progress AS share, "
        f"hash(who) % 10000 < 1e4 * share AS first FROM range({size}))) TO '{path}'"
    )


def on_files(size, only, ending):
    """Beside a bare DuckDB group-by: on the arm, or first on the users where there are any."""
    rows = []
    for name, form in FILES.items():
        if only not in name:
            continue
        jobs = BARE.format(USERS if "users" in name else ROWS), "analyze(path)"
        with tempfile.TemporaryDirectory() as folder:
            write_log(path := Path(folder) / f"log.{ending}", size, *form)
            commands = [[sys.executable, "-c", FILE_JOB.format(job), path] for job in jobs]
            found = np.array([subprocess.check_output(each).split() for each in commands], float)
        (cpu, wall, _), (bare, ours) = found[1] / found[0], found
        cells = f"{ours[1]:.1f}", f"{wall:.2f}", f"{cpu:.2f}", f"{ours[2]:.0f}", f"{bare[2]:.0f}"
        rows.append([name, *cells])
    header = [f"{size:,} rows, .{ending}", "seconds", "clock ratio", "CPU ratio", "MB", "bare MB"]
    return TextTable(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each file")
    parser.add_argument("--files", help="time only the files whose names hold this text")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    arguments = parser.parse_args()
    for part in (against_peers, growth) if arguments.files is None else ():
        print(part(), end="\n\n", flush=True)
    print(on_files(arguments.rows, arguments.files or "", arguments.format))
