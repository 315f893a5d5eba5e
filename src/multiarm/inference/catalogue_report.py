"""The report on a catalogue: what the policy gained, and how each item and feature did."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from multiarm.display.text import rounded
from multiarm.inference import TESTED_ARMS, notes, verdict, wording
from multiarm.inference.catalogue_estimates import Rankings
from multiarm.inference.catalogue_sums import EARNED, MISSED, TOTAL, Sparse
from multiarm.inference.checks import FALSE_ALARMS
from multiarm.inference.evidence import Evidence, Losses, Problem, Question
from multiarm.inference.gain import Gain
from multiarm.inference.report import Analysis, LevelResult
from multiarm.inference.statistics import Floats, ratio

MAX_COMPARED = 1_000  # arms among which a winner is sought
MAX_LEVELS, BANDS = 50, 4  # that are reported for a category, and for a number
OF_ITEMS = (
    "An item's estimate is what it earned for a showing, from the visitors who got it and "
    "corrected for position. Items are in the order of what they surely earn."
)
OF_ONE_SLOT = (
    "An item's estimate is what it earned from the visitors who got it. Compare items by their "
    "lifts, which allow for who that was and when."
)
OF_LEVELS = "The figures by feature are for a showing to a random visitor."


def report(
    by_metric: Mapping[str, Sparse],
    features: Mapping[int, Any],
    about: Mapping[str, Any],
    left_out: Mapping[str, int],
    question: Question,
) -> Analysis:
    """The main metric is "". `features` is by place, and `about` is as in an export."""
    arms, losses, main = about["arms"], about["losses"], _Draft(by_metric[""], about, question)
    if main.slots == 1 and len(arms) <= MAX_COMPARED:
        labels = [label for label in by_metric[""].labels if not label.startswith(TOTAL)]
        places = {label: place for place, label in enumerate(labels)}
        metrics = {
            name: cells.gathered(
                [places.get(it, -1) for it in cells.labels], len(labels), len(arms)
            )
            for name, cells in by_metric.items()
        }
        evidence = Evidence(arms, metrics.pop(""), labels, False, left_out, (), about["notes"])
        evidence = replace(evidence, losses=losses, metrics=metrics, contextual=about["contextual"])
        done = verdict.report(evidence, replace(question, split=False))
        # The usual gain tells which arms were on offer by the strata, which must then be that fine.
        if question.control is None and (len(arms) > TESTED_ARMS or about["contextual"]):
            others = [note for note in done.notes if not note.startswith("Against an even split")]
            said = [*notes.on_gain(main.gain, evidence), *others]
            done = replace(done, gain=main.gain, notes=said)
        # So few showings are made at random that weights would make each item's interval useless.
        for arm, (estimate, low, high) in zip(arms, main.found.items().T.tolist(), strict=True):
            done.arms[arm] = replace(done.arms[arm], estimate=estimate, low=low, high=high)
        done.notes.append(OF_ONE_SLOT)
    else:
        done = main.analysis(losses, left_out, about["notes"])
        for name, goal in question.metrics.items():
            own = Question(question.confidence, goal, among=question.among)
            metric = _Draft(by_metric[name], about, own).analysis(losses.of_metric(name), {}, [])
            done.metrics[name], gain = metric, metric.gain
            if gain.high < 0 if goal == "max" else gain.low > 0:  # no gain is told without its harm
                harm = f"On {name!r} it does worse ({wording.between(gain.low, gain.high)})."
                done = replace(done, verdict=f"{done.verdict} {harm}")
    found = main.features(features)
    return replace(done, features=found, notes=done.notes + [OF_LEVELS] * bool(found))


class _Draft:
    """The report on one metric, in the making."""

    def __init__(self, cells: Sparse, about: Mapping[str, Any], question: Question) -> None:
        self.question, self.arms = question, about["arms"]
        self.slots, control = about["catalogue"]["slots"], about["catalogue"].get("control")
        self.found = found = Rankings(cells, len(self.arms), self.slots, bool(control), question)
        value, low, high = (self.slots * found.gap(EARNED, found.limits, question.alpha)).tolist()
        if control and not found.held_out:
            value = low = high = math.nan
        self.gain = Gain(value, low, high, control and ", ".join(map(str, control)))
        self.baseline = "the control" if control else "an even split"

    def analysis(self, losses: Losses, left_out: Mapping[str, int], said: list[str]) -> Analysis:
        arms, question, shown = self.arms, self.question, self.found.shown
        _, low, high = means = self.found.items()
        uncompared = [[each] * len(arms) for each in (math.nan, None, *[math.nan] * 6)]
        able = (shown.count > 0) & question.entered(arms)
        surely = np.nan_to_num(low if question.sign > 0 else -high, nan=-1e300, neginf=-1e300)
        problems = [*self._dropped(losses), *self._missing()]
        delays = losses.delay_by_share()
        unused = wording.left_out_notes(left_out)
        if self.slots > 1:  # which are counted by item
            unused = [re.sub(r"decision(?=s? with no)", "showing", note) for note in unused]
        return Analysis(
            verdict=self._verdict(problems),
            problems=problems,
            winner=None,
            leader=arms[int(np.where(able, surely, -np.inf).argmax())] if able.any() else None,
            good_enough=None,
            beaten=[],
            beat_control=[],
            more_rows=None,
            arms=verdict.arm_results(arms, shown, means, uncompared, losses),
            gain=self.gain,
            gain_over_best=None,
            metrics={},
            control=self.gain.versus,
            margin=question.margin,
            goal=question.goal,
            confidence=question.confidence,
            bounds=(float(self.found.limits.least[0]), float(self.found.limits.most[0])),
            left_out=dict.fromkeys(wording.WHY_LEFT_OUT, 0) | dict(left_out),
            delays=delays,
            notes=[*unused, *said, *notes.on_delays(delays), OF_ITEMS],
        )

    def _overturned(self, shift: float) -> bool:
        """Whether this would undo the verdict or, while there is none, leave the interval."""
        value, low, high = self.gain.value, self.gain.low, self.gain.high
        if low > 0 or high < 0:
            return low + shift <= 0 if low > 0 else high + shift >= 0
        return value + shift < low or value + shift > high

    def _dropped(self, losses: Losses) -> Iterator[Problem]:
        """What the gain would be, had the late and the duplicate rewards counted."""
        decisions = self.found.totals.count[:, MISSED].reshape(-1, 2).sum(0)[[0, 0, 1]]
        signs = [1, 0, -1] if self.found.held_out else [1, -1, 0]
        totals = losses.by_traffic or {}
        shifts = {kind: float(ratio(total, decisions) @ signs) for kind, total in totals.items()}
        if self._overturned(shift := sum(shifts.values())):
            kind = max(shifts, key=lambda kind: shifts[kind] * shift)
            moved = rounded(self.gain.value + shift, (self.gain.high - self.gain.low) / 2)
            said, remedy = wording.dropped(kind, losses.window)
            yield Problem(kind, f"{said}, and with them the gain would be about {moved}. {remedy}")

    def _missing(self) -> Iterator[Problem]:
        """Are rewards missing more often under the policy, or less, by enough to matter?"""
        limits = self.found.limits
        shares = limits._replace(least=np.zeros(1), most=np.ones(1), thinness=np.zeros(1))
        gap, low, high = self.found.gap(MISSED, shares, FALSE_ALARMS)
        # One missing reward takes its whole decision out of the gain.
        most = min(abs(gap) * self.slots, 1) * self.slots * (limits.most - limits.least)[0]
        if (low > 0 or high < 0) and (self._overturned(most) or self._overturned(-most)):
            yield Problem(
                "missing",
                f"The share of rewards that are missing is {100 * abs(gap):.1f} points "
                f"{'higher' if gap > 0 else 'lower'} under the policy than under {self.baseline}, "
                "so the rest cannot be compared. Send a reward for every item shown, or set "
                "default_reward if silence has a value.",
            )

    def _verdict(self, problems: list[Problem]) -> str:
        gain, sign = self.gain, self.question.sign
        if problems:
            return wording.withheld(problems[0]).replace("winner", "verdict", 1)
        if math.isnan(gain.value):
            return "No verdict yet: too few decisions have closed with a reward for every item."
        span = wording.between(gain.low, gain.high)
        if gain.low <= 0 <= gain.high:
            return f"The policy cannot yet be told from {self.baseline} (its gain is {span})."
        size = rounded(abs(gain.value), (gain.high - gain.low) / 2)
        return (
            f"The policy does {'better' if sign * gain.value > 0 else 'worse'} than "
            f"{self.baseline}, with {size} {'more' if gain.value > 0 else 'less'} a decision "
            f"({span})."
        )

    def features(self, features: Mapping[int, Any]) -> dict[str, dict[str, LevelResult]]:
        shown = self.found.shown.about(0)
        if not (levels := [*levels_of(features, shown.count)]):
            return {}
        figures = self.found.groups([places for _, _, places in levels]).T.tolist()
        found: dict[str, dict[str, LevelResult]] = {}
        for (key, name, places), interval in zip(levels, figures, strict=True):
            count, total = float(shown.count[places].sum()), float(shown.total[places].sum())
            result = LevelResult(len(places), round(count), total / count, *interval)
            found.setdefault(key, {})[name] = result
        return found


def levels_of(features: Mapping[int, Any], count: Floats) -> Iterator[tuple[str, str, list[int]]]:
    """Each feature's categories, tags or bands of numbers, with the places of their arms."""
    words: dict[str, dict[str, list[int]]] = {}
    numbers: dict[str, list[tuple[float, int]]] = {}
    for place in np.flatnonzero(count).tolist():
        described = features.get(place)
        for key, value in described.items() if isinstance(described, dict) else ():
            if isinstance(value, int | float):
                numbers.setdefault(key, []).append((value, place))
            elif isinstance(value, str) or (value and isinstance(value[0], str)):
                for word in [value] if isinstance(value, str) else value:
                    words.setdefault(key, {}).setdefault(word, []).append(place)
    for key, pairs in numbers.items():
        values, places = np.array(pairs).T
        band: Any
        distinct, band = np.unique(values, return_inverse=True)
        if len(distinct) > 2 * BANDS:
            band = np.searchsorted(np.quantile(values, np.arange(1, BANDS) / BANDS), values)
        for each in np.unique(band):
            ends = dict.fromkeys(f"{end:.6g}" for end in np.sort(values[band == each])[[0, -1]])
            members = words.setdefault(key, {}).setdefault(" to ".join(ends), [])
            members += places[band == each].astype(int).tolist()
    for key, levels in words.items():
        most = sorted(levels, key=lambda name: -count[levels[name]].sum())[:MAX_LEVELS]
        yield from ((key, name, members) for name, members in levels.items() if name in most)
