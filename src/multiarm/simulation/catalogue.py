"""One run on a catalogue. A Bandit plays it, since its arms come and go."""

from collections import deque
from typing import Any

import numpy as np

from multiarm.bandit import Bandit
from multiarm.engine.drivers import due
from multiarm.engine.kernel import kernel_addresses
from multiarm.environments.catalogue import click_bars
from multiarm.numerics.streams import run_keys
from multiarm.simulation.tasks import Played, Task


class CatalogueTask(Task):
    """Its results by arm are those of the items on offer at the end, oldest first."""

    def compile(self) -> dict[str, int]:
        return kernel_addresses(self.policy, 1, False)

    def play(self, signals: np.ndarray) -> Played:
        problem: Any = self.problem
        plan, views, offered = self.plan, np.array(problem.views), len(problem.arms)
        shelf = problem.episode(plan.seed, self.first, plan.steps)
        bars = click_bars(problem.views, plan.seed, self.first, plan.steps)
        bandit, shown = self._rankings(shelf, bars, signals)
        rates = np.take_along_axis(shelf.means, (shown - shelf.oldest[:, None]).clip(0), 1)
        best = plan.sign * -np.sort(-plan.sign * shelf.means)[:, : len(views)]
        lost = (plan.sign * (best - rates) * views).sum(axis=1)
        sums = np.cumsum([(bars < rates).sum(axis=1), best[:, 0] == rates[:, 0], lost], axis=1)
        curves = sums[:, plan.points - 1]
        curves[:2] = np.diff(curves[:2], prepend=0)
        curves[0] -= self.centre * np.diff(plan.points, prepend=0)
        return {
            "regret": sums[2, -1:],
            "total_reward": sums[0, -1:],
            "pulls": np.bincount(shown.ravel(), minlength=len(shelf.items))[None, -offered:],
            "rewarded": np.array([list(bandit.counts.values())]) > 0,
            "values": np.array([list(bandit.values.values())]),
            "means": shelf.means[shelf.oldest == shelf.oldest[-1]].mean(axis=0)[None],
            "curves": np.stack([curves.T, curves.T**2], axis=2),
            "paths": sums[::2, plan.marks - 1].T[..., None][..., : self.followed],
        }

    def _rankings(self, shelf: Any, bars: np.ndarray, signals: Any) -> tuple[Bandit, np.ndarray]:
        """An item is clicked where its rate is over the bar of that step and slot."""
        plan, offered, slots = self.plan, len(self.problem.arms), bars.shape[1]
        seed = plan.seed if self.first == 0 else int(run_keys(plan.seed, self.first, 1)[0])
        floor = "auto" if plan.floor < 0 else plan.floor
        arms = dict(enumerate(shelf.items[:offered]))
        bandit = Bandit(arms, self.policy, seed, floor=floor, goal=plan.goal)
        shown, waiting, oldest = np.zeros(bars.shape, int), deque[Any](), 0
        for step, first in enumerate(shelf.oldest.tolist()):
            if first > oldest:
                bandit.add_arm(oldest + offered, shelf.items[oldest + offered])
                bandit.remove_arm(oldest)
                oldest = first
            context = shelf.contexts[step] if self.policy.contextual else None
            shown[step] = ranking = bandit.rank(slots, context)
            waiting.append((step, oldest, ranking, context))
            for _ in range(*due(step + 1, plan.batch, plan.delay)):
                then, start, ranking, context = waiting.popleft()
                for slot, item in enumerate(ranking):
                    clicked = bars.item(then, slot) < shelf.means.item(then, item - start)
                    if item >= oldest:
                        bandit.update(item, clicked, context, slot)
            signals[1] += 1
            if signals[0]:
                break
        return bandit, shown
