"""How often `analyze` names a winner on logs that break its assumptions, and on clean ones."""

import argparse
from functools import partial

import numpy as np

import multiarm as ma
from multiarm.display.text import TextTable

TRUSTING = {"unit": False, "period": False, "probability": False}


def visits(random, rows):
    """`rows` gives how many each user has. Each user has a rate of their own."""
    rows = rows(random)
    start, user = random.random(len(rows)), np.repeat(np.arange(len(rows)), rows)
    user = user[np.argsort(start[user] + 0.1 * random.exponential(size=len(user)))]
    arm, rate = random.integers(0, 2, len(rows)), random.beta(0.3, 1.2, len(rows))
    return {"user_id": user, "arm": arm[user], "reward": random.random(len(user)) < rate[user]}


def thompson(random, wins, tries, size):
    return random.beta(1 + wins, 1 + tries - wins, (size, len(wins))).argmax(1)


def epsilon_greedy(random, wins, tries, size):
    best = ((wins + random.random(len(wins))) / (tries + 1)).argmax()
    return np.where(random.random(size) < 0.1, random.integers(0, len(wins), size), best)


def upper_bound(random, wins, tries, size):
    """One arm for the whole batch."""
    bonus = np.sqrt(0.1 * np.log(2 + tries.sum()) / (tries + 1e-9))
    return np.full(size, (wins / (tries + 1e-9) + bonus).argmax())


def ramp_up(random, wins, tries, size):
    return 1 * (random.random(size) < (0.1 if tries.sum() < 8600 else 0.5))


def even(random, wins, tries, size):
    return random.integers(0, len(wins), size)


def traffic(random, policy, rates=(0.1, 0.2), lifts=(0, 0), days=0, gradual=False, rows=20_000):
    time = np.arange(rows) / rows
    level = np.interp(time if gradual else time > 0.43, (0, 1), rates).reshape(-1, 50)
    wins, tries, arms, rewards = np.zeros(len(lifts)), np.zeros(len(lifts)), [], []
    for batch in level:
        arms.append(policy(random, wins, tries, 50))
        rewards.append(random.random(50) < batch + np.take(lifts, arms[-1]))
        wins += np.bincount(arms[-1], rewards[-1], len(lifts))
        tries += np.bincount(arms[-1], None, len(lifts))
    log = {"arm": np.concatenate(arms), "reward": np.concatenate(rewards)}
    return log | ({"day": (time * days).astype(int)} if days else {})


def daily(random, swing=0.0, lift=0.0, visits=50_000, days=20, weekends=False):
    """Daily counts. Each arm's rate has a relative error of its own, of size `swing`."""
    day, arm = np.divmod(np.arange(2 * days), 2)
    lifts = lift * arm * (day % 7 > 4 if weekends else 1)
    rates = 0.05 * (1 + lifts) * np.exp(swing * random.normal(size=2 * days))
    sent = random.poisson(visits, 2 * days)
    return {"day": day, "arm": arm, "impressions": sent, "reward": random.binomial(sent, rates)}


def clean(random):
    log = traffic(random, even, (0.1, 0.1), (0, 0.02), days=14)
    return log | {"user_id": np.arange(len(log["arm"]))}


LOGS = {
    "equal: 2,000 users, about 8 rows each": partial(visits, rows=lambda r: 1 + r.poisson(7, 2000)),
    "equal: 2,000 users, a few with hundreds": partial(
        visits, rows=lambda r: r.zipf(1.8, 2000).clip(max=1000)
    ),
    "equal: 20 schools of 500": partial(visits, rows=lambda r: np.full(20, 500)),
    "equal: a ramp-up as the rate jumps": partial(traffic, policy=ramp_up),
    "equal: Thompson, the rate jumps": partial(traffic, policy=thompson),
    "equal: Thompson, with days": partial(traffic, policy=thompson, days=10),
    "equal: Thompson, 5 arms, the rate climbs": partial(
        traffic, policy=thompson, lifts=[0] * 5, gradual=True
    ),
    "equal: epsilon-greedy, the rate jumps": partial(traffic, policy=epsilon_greedy),
    "equal: one arm for each batch, the rate jumps": partial(traffic, policy=upper_bound),
    "equal: one arm for each batch, with days": partial(traffic, policy=upper_bound, days=10),
    "3 points apart: a ramp-up, a steady rate": partial(
        traffic, policy=ramp_up, rates=(0.1, 0.1), lifts=(0, 0.03)
    ),
    "2 points apart: a clean log with users and days": clean,
}


def ever_won(log, looks, options):
    ends = np.linspace(0, len(log["arm"]), looks + 1)[1:].astype(int)
    heads = ({name: column[:end] for name, column in log.items()} for end in ends)
    return any(ma.analyze(head, **options).winner is not None for head in heads)


DAYS = {
    **{f"equal, swings of {s:.0%}": {"swing": s} for s in (0.02, 0.04, 0.08, 0.16, 0.32)},
    "20% better, 2,000 a day": {"lift": 0.2, "visits": 2000},
    "5% better, 50,000 a day": {"lift": 0.05},
    "10% better, 50,000 a day": {"lift": 0.1},
    "30% better, 50,000 a day": {"lift": 0.3},
    "60% better at weekends, 4,000 a day": {"lift": 0.6, "visits": 4000, "weekends": True},
}


def day_won(log, options):
    """With a look every day from the second; infinite if never."""
    for day in range(2, log["day"][-1] + 2):
        head = {name: column[log["day"] < day] for name, column in log.items()}
        if ma.analyze(head, **options).winner is not None:
            return day
    return np.inf


def by_day(runs):
    rows = []
    for name, design in DAYS.items():
        logs = (daily(np.random.default_rng(seed), **design) for seed in range(runs))
        days = np.array([[day_won(log, each) for each in (TRUSTING, {})] for log in logs])
        won = [each[np.isfinite(each)] for each in days.T]
        rows.append([name, *(f"{len(it) / runs:.1%}, on day {it.mean():.1f}" for it in won)])
    return TextTable([f"A winner within 20 days, {runs} runs", "checks off", "no options"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--looks", type=int, default=10)
    parser.add_argument("--only", default="", help="the logs whose names hold this text")
    parser.add_argument("--days", action="store_true", help="daily counts, looked at every day")
    given, rows = parser.parse_args(), []
    if given.days:
        print(by_day(given.runs))
        return
    for name, make in LOGS.items():
        if given.only in name:
            logs = (make(np.random.default_rng(seed)) for seed in range(given.runs))
            won = [[ever_won(log, given.looks, each) for each in (TRUSTING, {})] for log in logs]
            rows.append([name, *(f"{share:.1%}" for share in np.mean(won, 0))])
    title = f"Ever a winner in {given.looks} looks, {given.runs} runs"
    print(TextTable([title, "checks off", "no options"], rows))


if __name__ == "__main__":
    main()
