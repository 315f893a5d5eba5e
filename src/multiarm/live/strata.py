"""The stratum of each decision. Arms are compared only within one.

A stratum is an epoch, a set of eligible arms, and a code for what makes probabilities jump: the
standings under `floor="auto"`, and the policy's favourites. All are fixed before the draw, so they
cannot bias it. Where probabilities swing within a stratum, a few heavy rows drown out all the rest.
"""

import functools
import hashlib

from multiarm.engine.frame import FAVOURITE_BITS
from multiarm.inference import HELD, HOLDOUT
from multiarm.inference.evidence import epoch
from multiarm.live.settings import STRETCH, Settings

_ANY = 2**FAVOURITE_BITS - 1
MAX_STRATUM_ARMS = 10_000  # strata times arms in one epoch, which bounds the work of a report


@functools.lru_cache(256)
def _label(stretch: int, offered: int, eligible: tuple[int, ...]) -> str:
    """A catalogue tells how many arms are on offer. A large one has too many sets to tell which."""
    digest = hashlib.sha256(str(eligible).encode()).hexdigest()[:8]
    parts = f"s{epoch(stretch * STRETCH)}", offered and f"of{offered}", eligible and digest
    return "-".join(map(str, filter(None, parts)))


class Strata:
    def __init__(self, used: list[str]) -> None:
        self.used = set(used)  # in the latest epoch
        self._epoch = used[0].partition("-")[0] if used else ""

    def note(self, stratum: str) -> None:
        """Take in the stratum of a decision that is replayed."""
        if not stratum.startswith(HELD):
            self._enter(stratum)
            self.used.add(stratum.removesuffix(HOLDOUT))

    def _enter(self, stratum: str) -> None:
        if (its_epoch := stratum.partition("-")[0]) != self._epoch:
            self._epoch, self.used = its_epoch, set()

    def choose(
        self, settings: Settings, number: int, eligible: tuple[int, ...], favourites: int
    ) -> str:
        """The finest stratum that there is room for."""
        stretch, offered = number // STRETCH, len(eligible) * settings.catalogue
        coarse = _label(stretch, offered, () if settings.is_ranked else eligible)
        fine = f"{coarse}-{favourites:x}" if favourites else coarse
        if fine in self.used or settings.is_ranked:
            return fine
        self._enter(coarse)
        # The same standings, and whether or not the policy favours a rival of the leader.
        middle = f"{coarse}-{favourites | _ANY if favourites & _ANY else favourites:x}"
        fullness = len(self.used) * len(settings.arms) / MAX_STRATUM_ARMS
        if fullness < 0.5:
            stratum = fine
        elif favourites >> FAVOURITE_BITS and (fullness < 1 or middle in self.used):
            stratum = middle
        elif (
            fullness < 1
            or coarse in self.used
            or (eligible == settings.drawn_from(settings.active) and not settings.drops_retired)
        ):
            stratum = coarse
        else:
            stratum = f"{_label(stretch, offered, ())}-mixed"
        self.used.add(stratum)
        return stratum
