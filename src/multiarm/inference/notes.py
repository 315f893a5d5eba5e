"""What a reader should know of these particular data. Most reports need none of it."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from multiarm.checks import Arm, show
from multiarm.display.text import digits
from multiarm.inference.comparison import Findings
from multiarm.inference.estimates import is_weighted, unseen_weight
from multiarm.inference.evidence import Evidence, Question
from multiarm.inference.gain import Gain
from multiarm.inference.statistics import Statistics
from multiarm.inference.wording import between, duration, listed, rests_on_range, signed


def on_data(evidence: Evidence, totals: Statistics, found: Findings, lost: bool) -> Iterator[str]:
    """`lost` says that the split has failed its check, which explains weights that fall short."""
    sums = evidence.statistics
    strata = int(sums.count.any(1).sum())
    if is_weighted(sums).any():
        within = f", comparing arms within {strata:,} stretches of traffic" if strata > 1 else ""
        yield f"Adjusted for drift by the logged probabilities{within}."
        if not lost and (absent := (unseen_weight(sums) ** 2).sum(0) > 3 * totals.weight2).any():
            yield (
                f"By its probabilities, {show(evidence.arms[int(absent.argmax())])} had next to no "
                "chance for part of the traffic, which weakens its evidence. If arms came and "
                "went, give a period column that changes when they did; otherwise check that "
                "each is the chance of its row's own arm."
            )
    elif strata > 1 and (sums.count > 0).sum(1).max() > 1:
        yield f"Adjusted for drift by comparing arms within {strata:,} periods."
    if (totals.units < totals.count).any():
        rows, units = totals.count.sum(), totals.units.sum()
        yield f"The intervals allow for the {rows:,.0f} rows coming from {units:,.0f} units."
    if math.isinf(found.range.most[0]):
        yield "Summaries hide their largest rewards, so the intervals assume no rare huge ones."
    elif totals.count.max() == 1 and not found.range.binary[0] and not len(evidence.labels):
        yield "Each arm has one row. If rows hold counts, name the column of trials (--trials)."


def unseen_rewards(
    arms: Sequence[Arm], totals: Statistics, found: Findings, question: Question
) -> Iterator[str]:
    """What it would take to overturn a verdict that rests on the range seen."""
    if not (found.decided or found.good_enough) or not rests_on_range(found):
        return
    lead = found.lead + (0 if found.decided else question.margin or 0)
    # Large rewards would help a rival, or harm the leader where lower is better.
    arm = np.arange(len(arms)) if question.sign > 0 else np.full(len(arms), found.leader)
    rival = np.where(found.others, lead * totals.units[arm], np.inf).argmin()
    # What comes once in n/3 rows fails to show in n of them one time in twenty.
    excess = max(
        lead[rival] * totals.units[arm[rival]] / 3,
        found.range.most[0] - found.means.value[arm[rival]],
    )
    if lead[rival] > 0:
        size, gap = found.means.value[arm[rival]] + excess, excess / lead[rival]
        yield (
            f"No test can allow for a reward that it has never seen. To overturn this verdict, "
            f"{show(arms[arm[rival]])} would need unseen rewards of about {digits(size, 3)} once "
            f"in {gap:,.0f} observations, or larger and rarer ones. A cap rules that out."
        )


def on_delays(delays: Mapping[float, float]) -> Iterator[str]:
    if max(delays.values(), default=0) > 60:
        said = ", ".join(f"{share:.0%} within {duration(time)}" for share, time in delays.items())
        yield f"Of the rewards, {said.replace(' within', ' came within', 1)}."


def on_control(beat_control: Sequence[Arm]) -> Iterator[str]:
    if beat_control:
        yield listed(beat_control, ("beats", "beat")) + " the control."


def on_gain(gain: Gain, evidence: Evidence) -> Iterator[str]:
    if len(evidence.labels) and not math.isnan(gain.value):
        holdout = bool(evidence.holdout.any())
        versus = "an even split" if gain.versus is None else show(gain.versus)
        basis = "going by the holdout." if holdout else "going by the logged probabilities."
        if not holdout and gain.low < 0 < gain.high:
            basis += " A holdout would measure it better."
        yield (
            f"Against {versus}, the policy has made {signed(gain.value, gain.low, gain.high)} "
            f"for each decision ({between(gain.low, gain.high)}), {basis}"
        )
