"""New decisions: the policy's, the holdout's, or what everyone gets during a pause.

A decision has a row for each slot, so a plain one is a ranking of one slot.
"""

import hashlib
import json
import random
from typing import TYPE_CHECKING, Any

from multiarm.inference import HELD, HOLDOUT
from multiarm.live.settings import STRETCH, Settings

if TYPE_CHECKING:
    from multiarm.live.learner import Learner

Rows = tuple[list[int], list[float], list[str]]  # their arms' places, probabilities and strata


def draw(learner: "Learner", eligible: tuple[int, ...], most: int, text: str | None = None) -> Rows:
    """The next decisions, at least one. With a context or in a catalogue, `most` must be 1."""
    head, settings, bandit = learner.ledger.head, learner.ledger.settings, learner.bandit
    eligible, number = settings.drawn_from(eligible), head.decided // settings.slots
    context: Any = text and json.loads(text)
    count, choose = min(most, STRETCH - number % STRETCH), learner.strata.choose
    if settings.holdout and settings.held is None:
        count = _until_held_out(settings, eligible, number, count)

    if count and settings.held is None:
        offered = learner.indices(eligible)
        indices, probabilities, favourites = (
            bandit.decider.draw_ranking(offered, settings.slots, context)
            if settings.is_ranked or (settings.catalogue and text)
            else bandit.decider.draw(offered, count, context)
        )
        arms = [*map(learner.places.__getitem__, indices)]
        if count == 1:  # favourites would split visitors by context, and the verdict is on all
            strata = [choose(settings, number, eligible, 0 if text else favourites[0])] * len(arms)
        else:
            labels = {
                it: choose(settings, number, eligible, it) for it in dict.fromkeys(favourites)
            }
            strata = [*map(labels.__getitem__, favourites)]
    else:
        if settings.held is None:
            arms, probabilities = _held_out(settings, eligible, number)
        else:
            arms, probabilities = [*eligible] * count, [1.0] * len(eligible) * count
        for place in arms:  # the policy will learn from these as well
            bandit.note_choice(settings.arms[place], context)
        stratum = (
            f"{HELD}-{eligible[0]}" if count else choose(settings, number, eligible, 0) + HOLDOUT
        )
        strata = [stratum] * len(arms)
    learner.decided = head.decided = head.decided + len(arms)
    return arms, probabilities, strata


def _lot(settings: Settings, number: int) -> float:
    digest = hashlib.blake2s(b"%d %d" % (settings.seed, number), digest_size=6)
    return int.from_bytes(digest.digest()) / 2**48


def _until_held_out(settings: Settings, eligible: tuple[int, ...], number: int, most: int) -> int:
    """How many of the next decisions are the policy's. All are while a lone control is away."""
    if settings.slots == 1 and settings.controls and not settings.fixed(eligible):
        return most
    return next((i for i in range(most) if _lot(settings, number + i) < settings.holdout), most)


def _held_out(
    settings: Settings, eligible: tuple[int, ...], number: int
) -> tuple[list[int], list[float]]:
    """The control's arms that are on offer and then random ones, with their probabilities."""
    fixed, slots = settings.fixed(eligible), settings.slots
    rest = (
        random.Random(_lot(settings, number)).sample(eligible, slots) if len(fixed) < slots else []
    )
    chance = 1 / max(len(eligible) - len(fixed), 1)
    return [*dict.fromkeys(fixed + rest)][:slots], ([1.0] * len(fixed) + [chance] * slots)[:slots]
