"""A widget with several slots, filled from items that come and go."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from multiarm.checks import InputError, as_list, number, show, whole
from multiarm.engine.ranking import MAX_SLOTS, checked_slots
from multiarm.environments.contexts import ContextProblem
from multiarm.environments.visit import check_end
from multiarm.numerics.streams import REWARDS

TOPICS, SEGMENTS = 8, 5


class Shelf(NamedTuple):
    """What one run meets. Items are numbered in the order in which they arrive."""

    items: list[Any]  # each one's features
    contexts: list[Any]  # [step]
    oldest: np.ndarray  # [step]: the first of the items on offer
    means: np.ndarray  # [step, item on offer]: its click rate, if it is seen


class Catalogue(ContextProblem):
    """Each visitor is shown a ranking of items, and now and then the oldest item is replaced.

    An item has a topic and two numbers, and a visitor has a segment and two numbers. The log-odds
    of a click are those of `rate`, plus random effects of the item itself, of its features, and of
    their products with the visitor's.

    Args:
        items: How many are on offer at once.
        views: How often each slot is seen, the most seen first.
        turnover: The steps between two new items, or None for a catalogue that stays.
        rate: The click rate of a typical item that is seen.
        signal: Scales the effects of features and contexts, so at 0 they say nothing.

    >>> ma.Catalogue(items=20, views=[1, 0.5])
    <a catalogue of 20 items in 2 slots, with a new item every 80 steps>
    """

    bounds = (0.0, 1.0)
    usual_steps = 20_000
    features = SEGMENTS + 2

    def __init__(
        self,
        items: int = 50,
        views: Iterable[float] = (1.0, 0.6, 0.4),
        turnover: int | None = 80,
        rate: float = 1 / (1 + math.exp(3)),
        signal: float = 1.0,
    ) -> None:
        self.rate = number("rate", rate, 1e-9, 1 - 1e-9)
        super().__init__([self.rate] * whole("items", items, 1, 100_000))
        self.views = [number("A slot's share of views", v, 0, 1) for v in as_list("views", views)]
        checked_slots(whole("The number of views", len(self.views), 1, MAX_SLOTS), len(self.arms))
        if self.views != sorted(self.views, reverse=True):
            raise InputError(f"views is {show(self.views)}. List the most seen slot first.")
        self.turnover = None if turnover is None else whole("turnover", turnover, 1, 10**12)
        self.signal = number("signal", signal, 0, 100)

    def start(self, seed: int = 0, steps: int | None = None) -> "CatalogueVisit":
        """Play by hand: the visit's `pull(ranking)` gives the clicks of run 0 of `simulate`.

        Args:
            seed: As for `simulate`.
            steps: The length of the run, on which its items and visitors depend.
        """
        return CatalogueVisit(self, seed, steps)

    def plot(self, *panels: str, **options: Any) -> Any:
        """Refused, since no arm stays long enough to be drawn."""
        raise InputError("A catalogue's items come and go, so it has no figure. Use episode().")

    def _draw(self, random: np.random.Generator, steps: int) -> Shelf:
        oldest = np.arange(steps) // (self.turnover or steps)
        count = oldest[-1] + len(self.arms)
        topics, traits = random.integers(TOPICS, size=count), random.standard_normal((count, 2))
        segments, tastes = random.integers(SEGMENTS, size=steps), random.standard_normal((steps, 2))
        offered = oldest[:, None] + np.arange(len(self.arms))
        usual = random.normal(0, 0.3, TOPICS)[topics] + (traits * random.normal(0, 0.25, 2)).sum(1)
        odds = random.normal(0, 0.5, (SEGMENTS, TOPICS))[segments[:, None], topics[offered]]
        leanings = np.einsum("sv,vi->is", tastes, random.normal(0, 0.2, (2, 2)))  # BLAS may vary
        for leaning, trait in zip(leanings, traits.T, strict=True):
            odds += leaning[:, None] * trait[offered]
        odds = self.signal * (odds + usual[offered]) + random.normal(0, 0.35, count)[offered]
        odds += math.log(self.rate / (1 - self.rate))
        items = zip(topics.tolist(), traits.tolist(), strict=True)
        visitors = zip(segments.tolist(), tastes.tolist(), strict=True)
        return Shelf(
            [{"topic": f"t{topic}", "z1": a, "z2": b} for topic, (a, b) in items],
            [{"segment": f"s{segment}", "x1": a, "x2": b} for segment, (a, b) in visitors],
            oldest,
            (1 + np.tanh(odds / 2)) / 2,
        )

    def __str__(self) -> str:
        new = f", with a new item every {self.turnover:,} steps" if self.turnover else ""
        slots = f"{len(self.views)} slot{'s' * (len(self.views) > 1)}"
        return f"a catalogue of {len(self.arms):,} items in {slots}{new}"


def click_bars(views: list[float], seed: int, run: int, steps: int) -> np.ndarray:
    """By [step, slot]: an item there is clicked if its rate is over the bar."""
    luck = np.random.default_rng([seed, run, REWARDS]).random((steps, len(views)))
    return luck / np.maximum(views, 1e-300)


class CatalogueVisit:
    """One run of a catalogue, whose items come and go."""

    def __init__(self, catalogue: Catalogue, seed: int, steps: int | None) -> None:
        self.step, self._shelf = 0, catalogue.episode(seed, 0, steps)
        self._bars = click_bars(catalogue.views, seed, 0, len(self._shelf.oldest))

    @property
    def means(self) -> dict[int, float]:
        """The click rate of each item on offer, if it is seen."""
        check_end(self.step, len(self._bars))
        return dict(
            enumerate(self._shelf.means[self.step].tolist(), int(self._shelf.oldest[self.step]))
        )

    @property
    def arms(self) -> dict[int, Any]:
        """The features of each item on offer."""
        return {item: self._shelf.items[item] for item in self.means}

    @property
    def context(self) -> Any:
        return self.means and self._shelf.contexts[self.step]

    def pull(self, ranking: Any) -> Any:
        """The click on each item of a ranking, or on one item in the first slot."""
        if isinstance(ranking, int | np.integer):
            return self.pull([ranking])[0]
        items, means, bars = as_list("items", ranking), self.means, self._bars[self.step]
        if len(means.keys() & items) < len(items) or len(items) > len(bars):
            raise InputError(
                f"The ranking is {show(items)}, but it must have at most {len(bars)} different "
                "items that are on offer. Take them from visit.arms."
            )
        self.step += 1
        return [float(bar < means[item]) for item, bar in zip(items, bars, strict=False)]
