"""A verdict in plain words."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from multiarm.checks import Arm, show
from multiarm.display.text import decimals, digits, rounded
from multiarm.inference import HELD
from multiarm.inference.comparison import Findings
from multiarm.inference.evidence import Problem, Question
from multiarm.inference.gain import Gain
from multiarm.inference.statistics import Statistics

WHY_LEFT_OUT = {
    "pending": "still pending, rewarded or not: counting them would favour quick rewards",
    "missing": "with no reward on record",
}
_WHY = {**WHY_LEFT_OUT, HELD: "made while everyone got one arm"}
_CAUSES = {
    "split": "the split of the traffic is off",
    "change": "things changed, and the arm that was best no longer is",
    "unsteady": "the gap swings from period to period by too much to be sure of it",
    "late": "late rewards could overturn the result",
    "duplicates": "rewards dropped as duplicates could overturn the result, so use track",
    "missing": "more rewards are missing in one arm than in another",
    "copies": "some rows are copies of others",
    "order": "the order of the rows hides whether the split moved",
    "drift": "the split moved, and a change over time could pass for a lift",
}
STOP = " You may stop."
TIE = " To end a tie, give a margin."
BARRED = " It leads on the reward, so mend or retire it, or weigh the two yourself."


def signed(value: float, low: float, high: float) -> str:
    """Rounded to its interval."""
    text = rounded(value, (high - low) / 2)
    return "+" * (value > 0 and bool(text.strip("0."))) + text


def percent(share: float, low: float, high: float) -> str:
    """A relative lift, with a decimal or as many more as its interval needs."""
    if not math.isfinite(share):
        return "-" if math.isnan(share) else "unbounded"
    margin = 100 * (high - low) / 2
    places = min(max(decimals(margin), 1), 12) if 0 < margin < math.inf else 1
    return f"{share:+z,.{places}%}" if share else "0%"


def between(low: float, high: float) -> str:
    if math.isnan(low):
        return "-"
    margin = (high - low) / 2
    return " to ".join(
        rounded(end, margin) if math.isfinite(end) else "unbounded" for end in (low, high)
    )


def duration(seconds: float) -> str:
    """Rounded up."""
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "seconds")
    count = math.ceil(seconds / units.get(unit, 1))
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def named(arms: Sequence[Arm], marked: np.ndarray) -> list[Arm]:
    return [*compress(arms, marked)]


def listed(arms: Sequence[Arm], verbs: tuple[str, str]) -> str:
    """A few names, followed by the singular or the plural verb."""
    names = [*map(show, arms[:4])]
    if len(arms) > 4:
        names[3] = f"{len(arms) - 3:,} more"
    if len(names) == 1:
        return f"{names[0]} {verbs[0]}"
    return f"{', '.join(names[:-1])} and {names[-1]} {verbs[1]}"


def left_out_notes(left_out: Mapping[str, int]) -> list[str]:
    return [
        f"Left out {rows:,} decision{'s' * (rows != 1)} {_WHY.get(status, f'marked {status}')}."
        for status, rows in left_out.items()
        if rows
    ]


def rests_on_range(found: Findings) -> bool:
    """Whether the range seen stands in for bounds."""
    return not found.range.stated[0] and math.isfinite(found.range.most[0])


def withheld(problem: Problem) -> str:
    if problem.kind == "metric":
        return f"No winner: {problem.detail.removesuffix(BARRED)}"
    return f"No winner: {_CAUSES.get(problem.kind, 'the data fail a check')}."


def dropped(kind: str, window: float | None) -> tuple[str, str]:
    """What became of late or duplicate rewards, and the remedy."""
    if kind != "late":
        remedy = "A decision takes one reward; to add up several orders, send them with track."
        return "Further rewards were dropped as duplicates", remedy
    longer = f"A window of {duration(window)}" if window else "A longer window"
    remedy = f"{longer} would have caught them: set it with update(window=...)."
    return "Rewards came after the window had closed", remedy


def policy(gain: Gain, sign: int) -> str:
    if math.isnan(gain.value):
        return "No verdict yet: not every arm has results to compare the policy with."
    span = gain.low, gain.high
    by = f"{signed(gain.value, *span)} for each decision ({between(*span)})"
    if min(sign * gain.low, sign * gain.high) > 0:
        return (
            f"The policy beats every single arm: against the best, {show(gain.versus)}, it makes "
            f"{by}. Keep it running."
        )
    return (
        f"No winner yet. Against the best single arm, {show(gain.versus)}, the policy has so far "
        f"made {by}. Keep it running."
    )


def verdict(
    arms: Sequence[Arm], found: Findings, question: Question, totals: Statistics, more: int | None
) -> str:
    leader, contenders = show(arms[found.leader]), found.contenders
    if found.decided or found.good_enough:
        claim = f"{leader} wins"
        if not found.decided:
            claim = f"{leader} is good enough: no arm is better by more than {question.margin:g}"
        if rests_on_range(found):
            least, most = found.range.least[0], found.range.most[0]
            size = max(-least, most) / (most - least) if most > least else 1
            ends = (digits(end, 4 + int(math.log10(size))) for end in (least, most))
            claim += f" if rewards stay between {' and '.join(ends)}, the range seen"
        sure = f"{100 * question.confidence:g}% confidence"
        return f"{claim}, with {sure} however often you have looked.{STOP}"
    if contenders.sum() < 2:
        return "No winner: it takes two arms to compare."
    if (empty := contenders & ~found.seen).any():
        return f"No winner yet: {show(named(arms, empty)[0])} has no results."
    if (apart := found.others & np.isnan(found.lead)).any():
        return (
            f"No winner: {leader} and {show(named(arms, apart)[0])} never ran side by side, so a "
            "gap between them could be a change over time."
        )
    rows = f"roughly {more:,} more observations" if more else ""
    if (thin := found.thin).any():
        return (
            f"No winner yet: what {show(named(arms, thin)[0])} has earned rests on too few rewards "
            f"to rule out a rare large one. Collect {rows or 'more'}, or give a cap or bounds."
        )
    said = [f"No winner yet. {leader} leads."]
    if found.beaten.any():
        said.append(listed(named(arms, found.beaten), ("is", "are")) + " beaten.")
    close = found.others & ~found.beaten
    widest = np.maximum(-found.lifts.low, found.lifts.high)[close].max(initial=0)
    if math.isfinite(widest):
        rest = listed(named(arms, close), ("differs", "differ"))
        said.append(f"{rest} from it by at most {digits(widest, 2)}.")
    if more:
        said.append(f"If the gaps and the split hold, a verdict takes {rows}.")
    elif question.margin is None and totals.units[contenders].min() >= 1000:
        said.append(TIE.strip())
    return " ".join(said)
