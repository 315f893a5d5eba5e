"""Problems with features of arms or contexts, for `benchmarks.rankings`.

Each function takes a generator and returns a `Problem`. The hours, networks, unseen problems and
films had no part in the design of `Contextual`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

import multiarm as ma
from multiarm.environments.catalogue import Shelf


class Problem(NamedTuple):
    shelf: Shelf
    views: tuple[float, ...] = (1.0,)
    worth: Any = None  # of a click on each item, where that is not 1
    noise: float = 0.0  # the standard deviation of normal rewards, which then replace clicks


def offer(steps, items, turnover):
    oldest = np.arange(steps) // turnover
    return oldest, oldest[:, None] + np.arange(items), oldest[-1] + items


def fixed(items, means, steps, contexts=None, **more):
    means = np.broadcast_to(means, (steps, len(items)))
    return Problem(Shelf(items, contexts or [None] * steps, np.zeros(steps, int), means), **more)


def catalogue(random, steps=20_000, **settings):
    problem = ma.Catalogue(**settings)
    return Problem(problem.episode(int(random.integers(2**32)), 0, steps), tuple(problem.views))


def tags(random, steps=10_000, prefix="t"):
    """A visitor clicks more where an interest is among an item's tags. Brands are noise."""
    oldest, offered, count = offer(steps, 30, 60)
    has = random.random((count, 12)) < 0.2
    likes = random.random((steps, 12)).argsort(axis=1)[:, :2]
    match = has[offered, likes[:, :1]] | has[offered, likes[:, 1:]]
    means = (0.03 + 0.09 * match) * random.lognormal(0, 0.3, count)[offered]
    items = [
        {"tags": [f"{prefix}{tag}" for tag in row], "brand": f"b{random.integers(20)}"}
        for row in map(np.flatnonzero, has)
    ]
    contexts = [{"likes": [f"t{a}", f"t{b}"], "hour": int(random.integers(24))} for a, b in likes]
    return Problem(Shelf(items, contexts, oldest, means), (1.0, 0.5))


def embeddings(random, steps=10_000):
    """Both sides are noisy views, of 12 numbers, of three hidden tastes."""
    oldest, offered, count = offer(steps, 30, 60)
    hidden = [random.normal(size=(rows, 3)) for rows in (count, steps)]
    seen = [
        each @ random.normal(size=(3, 12)) + random.normal(size=(len(each), 12)) for each in hidden
    ]
    odds = 0.5 * np.einsum("sh,sih->si", hidden[1], hidden[0][offered])
    means = expit(-3 + odds + random.normal(0, 0.3, count)[offered])
    items, contexts = ([{"vector": row} for row in (each / 2).tolist()] for each in seen)
    return Problem(Shelf(items, contexts, oldest, means), (1.0, 0.5))


def budgets(random, steps=10_000):
    """A visitor likes prices near a budget, and each country has its own favourite kinds."""
    oldest, offered, count = offer(steps, 30, 60)
    price, budget = random.normal(size=count), random.normal(size=steps)
    kind, country = random.integers(5, size=count), random.integers(3, size=steps)
    near = np.exp(-((price[offered] - budget[:, None]) ** 2) / 2)
    means = 0.3 * near * random.beta(2, 2, (3, 5))[country[:, None], kind[offered]]
    items = [{"price": p, "kind": f"k{k}"} for p, k in zip(price.tolist(), kind, strict=True)]
    contexts = [{"budget": b, "in": f"c{c}"} for b, c in zip(budget.tolist(), country, strict=True)]
    return Problem(Shelf(items, contexts, oldest, means + 0.01), (1.0, 0.7, 0.3))


def towers(random, steps=10_000):
    """Both sides are embedded in one space of 16 numbers, whose axes matter unevenly."""
    oldest, offered, count = offer(steps, 30, 60)
    spread, weight = np.arange(1, 17) ** -0.5, random.gamma(2, 0.3, 16)
    item, visitor = (random.normal(size=(rows, 16)) * spread for rows in (count, steps))
    odds = np.einsum("sh,sih->si", visitor * weight, item[offered])
    means = expit(-3 + odds + random.normal(0, 0.3, count)[offered])
    items, contexts = ([{"vector": row} for row in each.tolist()] for each in (item, visitor))
    return Problem(Shelf(items, contexts, oldest, means), (1.0, 0.5))


def rules(random, steps=10_000):
    """Six rules, each a threshold on either side, multiply or divide the rate by 2.5."""
    oldest, offered, count = offer(steps, 30, 100)
    item, visitor = random.normal(size=(count, 4)), random.normal(size=(steps, 4))
    means = 0.05 * random.lognormal(0, 0.3, count)[offered]
    for _ in range(6):
        a, b = (
            each[:, random.integers(4)] * random.choice([-1, 1]) > random.normal(0, 0.5)
            for each in (item, visitor)
        )
        means = means * random.choice([0.4, 2.5]) ** (a[offered] & b[:, None])
    items, contexts = (
        [dict(zip("abcd", row, strict=True)) for row in each.tolist()] for each in (item, visitor)
    )
    return Problem(Shelf(items, contexts, oldest, means.clip(0, 0.9)), (1.0, 0.5))


def crowds(random, steps=10_000):
    """Four hidden kinds of visitor and five of item, each hinted at by three categories."""
    oldest, offered, count = offer(steps, 30, 100)
    hidden, described = [], []
    for rows, kinds in [(count, 5), (steps, 4)]:
        hidden.append(random.integers(kinds, size=rows))
        usual, other = random.integers(6, size=(kinds, 3)), random.integers(6, size=(rows, 3))
        codes = np.where(random.random((rows, 3)) < 0.8, usual[hidden[-1]], other)
        described.append([{f"k{k}": f"{kinds}{c}" for k, c in enumerate(row)} for row in codes])
    means = random.beta(1.2, 14, (4, 5))[hidden[1][:, None], hidden[0][offered]]
    means = means * random.uniform(0.6, 1.4, count)[offered]
    return Problem(Shelf(*described, oldest, means), (1.0, 0.5))


def hours(random, steps=8000):
    """Each item peaks at its own hour, and each device has its own favourite kinds."""
    oldest, offered, count = offer(steps, 25, 70)
    peak, kind = random.uniform(-1.6, 1.6, count), random.integers(6, size=count)
    hour, device = random.uniform(-1.6, 1.6, steps), random.integers(3, size=steps)
    odds = random.normal(-2.2, 0.5, (3, 6))[device[:, None], kind[offered]]
    odds += random.normal(0, 0.25, count)[offered] - ((peak[offered] - hour[:, None]) / 1.4) ** 2
    items = [{"slot": p, "cat": f"k{k}"} for p, k in zip(peak.tolist(), kind, strict=True)]
    contexts = [{"hour": h, "dev": f"d{d}"} for h, d in zip(hour.tolist(), device, strict=True)]
    return Problem(Shelf(items, contexts, oldest, expit(odds)), (1.0, 0.5))


def networks(random, steps=8000):
    """Five numbers on each side go through a small neural network."""
    oldest, offered, count = offer(steps, 25, 70)
    item, visitor = random.normal(size=(count, 5)), random.normal(size=(steps, 5))
    first, second = random.normal(0, 0.6, (2, 5, 3))
    odds = np.einsum("sh,sih->si", np.tanh(visitor @ first), np.tanh(item @ second + 0.5)[offered])
    means = expit(-2.8 + 0.9 * odds + random.normal(0, 0.25, count)[offered])
    items = [dict(zip("abcde", row, strict=True)) for row in item.tolist()]
    contexts = [dict(zip("pqrst", row, strict=True)) for row in visitor.tolist()]
    return Problem(Shelf(items, contexts, oldest, means), (1.0, 0.5))


def moving(random, steps=20_000, level=0.0, ageing=0.0, wander=0.0, **settings):
    """The catalogue, with log-odds that follow a daily wave, fall with age, or walk at random."""
    shelf, views, *_ = catalogue(random, steps, **settings)
    offered = shelf.oldest[:, None] + np.arange(shelf.means.shape[1])
    odds = logit(shelf.means) + level * np.sin(np.arange(steps) * 2 * np.pi / 2500)[:, None]
    odds += ageing * (np.linspace(0, 1, shelf.means.shape[1]) ** 2 - 0.5)
    walks = random.normal(0, wander / 10, (steps // 100 + 1, len(shelf.items))).cumsum(axis=0)
    odds += (walks - walks.mean(axis=0))[np.arange(steps)[:, None] // 100, offered]
    return Problem(shelf._replace(means=expit(odds)), views)


def swings(random, kind, steps=8000):
    """Five arms with useless features. Their level rises, jumps or waves, or the best one fails."""
    items, time = useless_features(random, np.zeros(5), 1).shelf.items, np.arange(steps) / steps
    wave = 0.7 * np.sin(25 * time + random.uniform(0, 7))
    level = {"rise": 2 * time - 1, "sale": 1.2 * (time > 0.05) - 0.7, "wave": wave}
    means = expit(logit(random.uniform(0.15, 0.3, 5)) + level.get(kind, 0 * time)[:, None])
    means[steps // 2 :, means[0].argmax()] *= 0.4 if kind == "failure" else 1
    return fixed(items, means, steps)


def segments(random, arms, rate, steps):
    odds = logit(rate) + random.normal(0, 0.4, arms) + random.normal(0, 0.7, (4, arms))
    segment = random.integers(4, size=steps)
    return fixed([None] * arms, expit(odds)[segment], steps, [{"s": "abcd"[s]} for s in segment])


def useless_contexts(random, means, steps, noise=0.0):
    rows = zip(random.normal(size=(steps, 3)).tolist(), random.integers(4, size=steps), strict=True)
    contexts = [{"x": x, "y": y, "z": z, "s": "abcd"[s]} for (x, y, z), s in rows]
    return fixed([None] * len(means), means, steps, contexts, noise=noise)


def useless_features(random, means, steps):
    items = [{"kind": f"k{random.integers(6)}", "x": random.normal()} for _ in means]
    return fixed(items, means, steps)


def unseen(random, useless, arms, rate, steps):
    """Useless features or contexts, of other forms than those which guided the design."""
    means = (rate * random.gamma(6, 1 / 6, arms)).clip(0, 0.95)
    if useless == "features":
        brands, costs = random.integers(8, size=arms), random.lognormal(3, 0.6, arms).tolist()
        items = [
            {"brand": f"b{b}", "price": c, "tags": [f"t{t}" for t in random.permutation(9)[:2]]}
            for b, c in zip(brands, costs, strict=True)
        ]
        return fixed(items, means, steps)
    if useless == "numbers":
        contexts = random.uniform(0, 100, (steps, 6)).round(1).tolist()
    elif useless == "categories":
        rows = np.c_[random.integers(24, size=steps), random.zipf(1.7, (steps, 2)) % [3, 12]]
        contexts = [{"hour": h, "device": f"d{d}", "in": f"c{c}"} for h, d, c in rows.tolist()]
    else:
        rows = np.c_[random.lognormal(3, 1, steps), random.random(steps)].tolist()
        contexts = [{"basket": basket, "new": luck < 0.3} for basket, luck in rows]
    return fixed([None] * arms, means, steps, contexts)


def page(random, steps=20_000):
    items = list(ma.factorial(headline=[*"abc"], image=[*"defg"], button=[*"hij"]).values())
    effects = dict(zip("abcdefghij", random.normal(0, 0.25, 10), strict=True))
    odds = [sum(map(effects.get, item.values())) for item in items]
    return fixed(items, expit(odds + random.normal(-3, 0.05, len(items))), steps)


def prices(random, steps=10_000):
    price = np.linspace(5, 50, 20)
    step = expit((random.uniform(15, 40) - price) / random.uniform(3, 8))
    demand = step if random.random() < 0.5 else np.exp(-price / random.uniform(10, 30))
    items = [{"price": each} for each in price.tolist()]
    return fixed(items, random.uniform(0.1, 0.6) * demand, steps, worth=price.tolist())


def routing(random, steps=3000):
    """Five models, and requests on 12 subjects as embeddings of 3,072 numbers."""
    subject, centres = random.integers(12, size=steps), random.normal(size=(12, 3072))
    vectors = (centres[subject] + 2 * random.normal(size=(steps, 3072))) / 120
    return fixed([None] * 5, random.uniform(0.3, 0.9, (12, 5))[subject], steps, list(vectors))


def films(random, ratings, steps=10_000):
    """MovieLens: a click is a rating of 4 or more. A visitor is known by a favourite genre."""
    ratings = ratings[ratings.movieId.isin(ratings.movieId.value_counts().index[:300])]
    liked = (ratings.pivot_table("rating", "userId", "movieId") >= 4).astype(float)
    about = ratings.drop_duplicates("movieId").set_index("movieId").loc[liked.columns]
    genres = about.genres.astype(str).str.get_dummies()
    favourite = (liked @ (genres - genres.mean()) / genres.std()).idxmax(axis=1).to_numpy()
    oldest, offered, count = offer(steps, 50, 40)
    film, user = random.permutation(300)[:count], random.integers(len(liked), size=steps)
    rows = about.iloc[film]
    items = [
        {"genres": str(kinds).split("|"), "year": float(year - 1995) / 10}
        for kinds, year in zip(rows.genres, rows.year, strict=True)
    ]
    contexts = [{"likes": each} for each in favourite[user]]
    means = liked.to_numpy()[user[:, None], film[offered]]
    return Problem(Shelf(items, contexts, oldest, means), (1.0, 0.6, 0.4))
