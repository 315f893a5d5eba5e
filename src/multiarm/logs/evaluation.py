"""What would another policy have earned on this traffic?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from multiarm.checks import Arm, InputError, show
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.spreadsheets import columns_of
from multiarm.display.text import TextTable, digits
from multiarm.inference.evidence import confidence_level
from multiarm.inference.wording import left_out_notes
from multiarm.logs import reliability
from multiarm.logs.contexts import Features, contexts_for, predict_by_context, read_contexts
from multiarm.logs.estimators import (
    FOLDS,
    Estimate,
    Intervals,
    estimate_each_way,
    predict_rewards,
)
from multiarm.logs.log import Log, Rows
from multiarm.logs.reliability import learned_from, thin_evidence, unreliable
from multiarm.logs.targets import target_shares
from multiarm.tables import TableSource

if TYPE_CHECKING:  # evaluating plain shares must not wait for Numba
    from multiarm.bandit import Bandit

Target: TypeAlias = "Mapping[Arm, float | str] | Sequence[Arm] | Bandit"
METHODS = {"ips": "IPS", "snips": "self-normalised", "dr": "doubly robust"}


@dataclass(frozen=True, repr=False)
class Evaluation(Result, Mapping[str, Estimate]):
    """What a target would have earned: an `Estimate` under each of "ips", "snips" and "dr".

    Where two targets are compared, these are the first one's mean reward less the other's.

    Attributes:
        estimates: The three as a plain dict.
        logged_mean: What the log itself earned for each decision.
        rows: The rows that were used.
        effective_rows: How many equally weighted rows they are worth.
        confidence: That of the intervals.
        left_out: How many rows were not used, by the reason.
        doubts: Why the estimate is not reliable, if it is not.
        notes: Remarks on these data.
        target: Where two targets are compared, the first one's own evaluation.
        versus: The other one's.
    """

    title = "What would the target earn?"
    terms = {
        "method": "IPS weights each row by how much likelier the target was than the log to choose "
        "its arm. Self-normalised makes those weights average 1. Doubly robust adds a model of the "
        "rewards, and is the one that the verdict uses.",
        "mean reward": "What the target would have earned for each decision.",
        "difference": "What the target would have earned for each decision, less the other.",
    }

    estimates: dict[str, Estimate]
    logged_mean: float
    rows: int
    effective_rows: float
    confidence: float
    left_out: dict[str, int]
    doubts: list[str]
    notes: list[str]
    target: "Evaluation | None" = None
    versus: "Evaluation | None" = None

    def __getitem__(self, method: str) -> Estimate:
        return self.estimates[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    @property
    def reliable(self) -> bool:
        """Whether there are no `doubts`."""
        return not self.doubts

    @property
    def verdict(self) -> str:
        """The answer in words, by the doubly robust estimate."""
        found = self["dr"]
        if self.doubts:
            return " ".join(unreliable(self.doubts))
        if self.versus is None:
            return f"The target would earn about {found.figure()} a decision ({found.span()})."
        if found.low <= 0 <= found.high:
            return f"This log cannot tell the two targets apart (the difference is {found.span()})."
        return (
            f"The target would earn {'more' if found.low > 0 else 'less'} than the other: the "
            f"difference is about {found.figure()} a decision ({found.span()})."
        )

    def summary(self, most: int = SHOWN) -> TextTable:
        sides = [self.target, self.versus] if self.target and self.versus else []
        rows = [
            [METHODS[name], *(side[name].figure() for side in sides), each.figure(), each.span()]
            for name, each in self.items()
        ]
        columns = ["target", "other", "difference"] if sides else ["mean reward"]
        header = ["method", *columns, f"{100 * self.confidence:g}% interval"]
        return TextTable(header, rows, self.notes, unreliable(self.doubts) or [self.verdict])

    def _tables(self) -> Tables:
        sides = {name: side for name in ("target", "versus") if (side := getattr(self, name))}
        return {
            "methods": lambda: columns_of(
                {"method": method, **vars(each), "reliable": self.reliable}
                | {name: side[method].value for name, side in sides.items()}
                for method, each in self.items()
            )
        }

    def _panels(self) -> dict[str, Any]:
        from multiarm.logs.plots import estimates_panels

        title = "The target less the other" if self.versus else "The target's mean reward"
        shown = {METHODS[name]: (each, self.reliable) for name, each in self.items()}
        logged = None if self.versus else self.logged_mean
        caption = (
            "Three estimates from the same rows. Where a line crosses the dashed one, the gap "
            "could be luck."
        )
        return estimates_panels(title, shown, logged, self.confidence, caption)

    def to_dict(self) -> dict[str, Any]:
        fields: Any = vars(self) | {"reliable": self.reliable, "verdict": self.verdict}
        estimates = {method: dict(vars(each)) for method, each in fields.pop("estimates").items()}
        sides = {
            name: side.to_dict() for name in ("target", "versus") if (side := fields.pop(name))
        }
        return estimates | fields | sides


def evaluate(
    table: TableSource,
    target: Target = "uniform",
    arm: str = "arm",
    reward: str = "reward",
    *,
    versus: "Target | None" = None,
    probability: str | None = None,
    bounds: tuple[float, float] | None = None,
    confidence: float = 0.95,
    features: Features = None,
    position: str | None = None,
    **reading: Any,
) -> Evaluation:
    """The mean reward that a fixed target would have earned on a log's traffic.

    Args:
        table: A log with a row for each decision.
        target: A share for each arm; a column of shares for each arm; one column, with the target's
            probability of each row's own arm; an arm; "uniform"; or a `Bandit`, frozen as it is.
        arm: The column of arms.
        reward: The column of rewards.
        versus: Another target. The result is then their difference on the same rows.
        probability: The column of logged propensities, or "uniform" for an even split.
        bounds: The least and greatest possible reward.
        confidence: That of the intervals, which are for one look.
        features: Columns that describe each row, for the doubly robust estimate and for a
            contextual `Bandit`, which otherwise reads the JSON in a column named "context".
        position: The column of each row's slot. A `Bandit` then ranks, a list of arms is a fixed
            ranking, and the result is for one slot.
        **reading: Other options of `analyze`, such as `unit` and `encoding`.

    >>> log = {"arm": ["a", "b"], "reward": [0, 1], "probability": [0.5, 0.5]}
    >>> evaluate(log, {"a": 0.2, "b": 0.8})["ips"].value
    0.8
    """
    confidence = confidence_level(confidence)
    log = Log(table, arm, reward, probability, bounds, reading)
    # Where the probabilities say that the split never moved, the times can tell whether it did.
    rows = log.decisions("evaluate", by_time=not log.probability_varies())
    intervals = Intervals(rows, confidence)
    logged, slot = float(rows.reward.mean()), rows.positions(position)

    def result(found: dict[str, Estimate], effective: float, doubts: list[str], *of: Any) -> Any:
        notes = [
            f"The log itself earned {digits(logged)}. Its {len(rows.arm):,} rows are worth "
            f"{effective:,.1f} effective rows here."
        ]
        if slot is not None:
            notes.append("Figures are for one slot, and not for a whole ranking.")
        if rows.unit is not None:
            cause = "Users repeat" if log.unit else "Rows share decisions"
            notes.append(f"{cause}, and the intervals allow for that.")
        elif slot is not None:
            notes.append("If one visit has several rows, name the column of visits as unit.")
        if "uniform" in [each for each in (target, versus) if isinstance(each, str)]:
            notes.append(f"Uniform is over these {len(rows.names):,} arms: {show(rows.names)}.")
        about = logged, len(rows.arm), effective, confidence, rows.left_out
        return Evaluation(
            found, *about, doubts, notes + log.notes + left_out_notes(rows.left_out), *of
        )

    one = _Weighted(target, rows, features, intervals, slot)
    alone = result(one.estimates, one.effective, one.doubts)
    if versus is None:
        return alone
    other = _Weighted(versus, rows, features, intervals, slot)
    theirs = [f"for the other target, {it}" for it in other.doubts if it not in one.doubts]
    sides = alone, result(other.estimates, other.effective, other.doubts)
    return result(one.less(other), min(one.effective, other.effective), one.doubts + theirs, *sides)


class _Weighted:
    """A log's rows, weighted to stand for what one target would have done."""

    def __init__(
        self, target: Any, rows: Rows, features: Features, intervals: Intervals, slot: Any
    ) -> None:
        if rows.probability is None:
            raise InputError(
                "The log's probabilities are needed, one for each row's own arm. Name their column "
                'with probability= (--probability), or say "uniform" if the split was even.'
            )
        contexts, aware = None, getattr(getattr(target, "policy", None), "contextual", False)
        if aware:
            contexts = contexts_for(target, rows, features)
        elif features is not None:
            contexts = read_contexts(rows, features, named=False)
        own, shares = target_shares(target, rows, contexts if aware else None, slot)
        self.weight = weight = own / rows.probability
        weight /= len(weight)

        # Weights add up to 1, unless the target goes where the log could not or the log is wrong.
        total, heavy = float(weight.sum()), intervals.heaviness(weight)
        units = len(weight) if rows.unit is None else int(rows.unit.max()) + 1
        luck = 3 * math.sqrt(max(total * heavy - total**2 / units, 0)) + 10 / units
        self.unseen = max(1 - total - luck, 0)
        if self.unseen > 0.5 or heavy < 1e-60:
            raise InputError(
                f"No estimate: about {1 - total:.0%} of the target's choices are ones that the log "
                "never made. Evaluate a target nearer to the log, or log with more exploration."
            )
        if contexts is None:
            predictions = predict_rewards(rows, shares)
        else:
            predictions = predict_by_context(rows, contexts, shares, FOLDS)
        self._intervals, self.effective = intervals, total / heavy
        self.parts = lambda: estimate_each_way(weight, rows.reward, predictions)
        self.estimates = {
            method: intervals.mean(value, intervals.variance(errors), heavy, self.unseen)
            for method, value, errors in self.parts()
        }
        found = self.estimates["dr"]
        self.doubts = thin_evidence(found, weight, rows.reward, intervals, self.effective)
        self.doubts += reliability.uneven_segments(rows) + reliability.uneven_times(rows)
        self.doubts += reliability.copied(rows)
        if abs(total - 1) > luck + 0.02:
            cause = "the log seldom could do what the target does, or " * (total < 1)
            self.doubts = [
                f"the weights average {total:.3g} and not 1, so {cause}the probabilities do not "
                "describe these rows",
                *self.doubts,
            ]
        if hasattr(target, "counts") and learned_from(target, rows):
            self.doubts.append(
                "the bandit seems to have learned from these rows, which flatters it, so evaluate "
                "it on others"
            )

    def less(self, other: "_Weighted") -> dict[str, Estimate]:
        found, weight = {}, self.weight - other.weight
        pairs = zip(self.parts(), other.parts(), strict=True)
        for (method, value, errors), (_, theirs, their_errors) in pairs:
            variance = self._intervals.variance(errors - their_errors)
            unseen = self.unseen + other.unseen
            found[method] = self._intervals.difference((value, theirs), variance, weight, unseen)
        return found
