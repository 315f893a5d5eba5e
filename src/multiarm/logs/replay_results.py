"""What a replay found, for one policy and for several."""

import math
from dataclasses import dataclass
from typing import Any

from multiarm.bandit import Bandit
from multiarm.checks import Arm
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.spreadsheets import columns_of
from multiarm.display.text import TextTable, digits
from multiarm.inference.statistics import Floats
from multiarm.logs.estimators import Estimate
from multiarm.logs.reliability import unreliable

FEWEST_RUNS = 10  # to know how much a policy's own luck varies


@dataclass(frozen=True, repr=False, eq=False)
class Replay(Result):
    """One policy's runs over a log.

    Attributes:
        mean: What it earned for each decision.
        low: The lower end of that mean's interval.
        high: The upper end.
        confidence: That of the interval.
        runs: How many runs there were.
        matched: The rows where it chose as the log had, in an average run. Only those count.
        rows: The log's rows.
        logged_mean: What the log itself earned for each decision.
        left_out: How many rows were not used, by the reason.
        doubts: Why the estimate is not reliable, if it is not.
        notes: Remarks on these data.
        rewards: Those of the first run's matched rows, in order.
        bandit: The bandit as it stands after the first run.
    """

    title = "A policy replayed on a log"
    terms = {
        "chosen": "The matched rows with this arm: those where the policy chose as the log had.",
        "estimate": "The policy's estimate of the arm's mean at the end.",
    }

    mean: float
    low: float
    high: float
    confidence: float
    runs: int
    matched: int
    rows: int
    logged_mean: float
    left_out: dict[str, int]
    doubts: list[str]
    notes: list[str]
    rewards: Floats
    bandit: Bandit

    @property
    def reliable(self) -> bool:
        """Whether there are no `doubts`."""
        return not self.doubts

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.mean, self.low, self.high)

    @property
    def verdict(self) -> str:
        """The answer in words."""
        return (
            f"{self.bandit.policy} earned {self.estimate.figure()} a decision "
            f"({100 * self.confidence:g}% interval: {self.estimate.span()}) over {self.matched:,} "
            f"matched rows of {self.rows:,}. The log itself earned {digits(self.logged_mean)}."
        )

    def ranked(self) -> list[tuple[Arm, int]]:
        """The arms and how often the first run chose them, most often first."""
        return sorted(self.bandit.counts.items(), key=lambda each: -each[1])

    def summary(self, most: int = SHOWN) -> TextTable:
        values = self.bandit.values
        rows = [
            [str(arm), f"{count:,}", digits(values[arm]) if count else "-"]
            for arm, count in self.ranked()[:most]
        ]
        rest = [f"{len(values) - most:,} more arms are in the JSON."] * (len(values) > most)
        runs = [f"The table shows the first of {self.runs:,} runs."] * (self.runs > 1)
        lead = [*unreliable(self.doubts), self.verdict]
        return TextTable(["arm", "chosen", "estimate"], rows, [*runs, *self.notes, *rest], lead)

    def _panels(self) -> dict[str, Any]:
        from multiarm.logs.plots import replay_panels

        return replay_panels(self.rewards, self.logged_mean, self.ranked())

    @property
    def _warning(self) -> str:
        return "This estimate is not reliable." * (not self.reliable)

    def _tables(self) -> Tables:
        return _tables({str(self.bandit.policy): self})

    def to_dict(self) -> dict[str, Any]:
        fields = {key: each for key, each in vars(self).items() if key not in ("rewards", "bandit")}
        found = {"reliable": self.reliable, "verdict": self.verdict, "chosen": self.bandit.counts}
        return {"policy": str(self.bandit.policy), **fields, **found}


def _tables(replays: dict[str, Replay]) -> Tables:
    found = "mean", "low", "high", "reliable", "matched", "rows", "runs", "logged_mean"
    return {
        "policies": lambda: columns_of(
            {"policy": name} | {key: getattr(each, key) for key in found}
            for name, each in replays.items()
        ),
        "arms": lambda: columns_of(
            {"policy": name, "arm": arm, "chosen": count, "estimate": value if count else math.nan}
            for name, each in replays.items()
            for (arm, count), value in zip(
                each.bandit.counts.items(), each.bandit.values.values(), strict=True
            )
        ),
    }


class Replays(Result, dict[str, Replay]):
    """Each policy's `Replay` by name.

    Attributes:
        ranking: The names, from the best to the worst.
        behind: Each other policy's mean less the leader's, as an `Estimate`. The intervals hold for
            all pairs at once.
    """

    title = "Policies replayed on a log"
    terms = {
        "mean reward": "What the policy would have earned for each decision.",
        "less the leader": "Its mean less the first row's. An interval that holds 0 could be luck.",
        "matched": "The rows in a run where the policy chose as the log had. Only those count.",
    }

    def __init__(
        self, replays: dict[str, Replay], ranking: list[str], behind: dict[str, Estimate]
    ) -> None:
        super().__init__(replays)
        self.ranking, self.behind = ranking, behind

    @property
    def reliable(self) -> bool:
        """Whether every policy's estimate is reliable."""
        return all(each.reliable for each in self.values())

    @property
    def winner(self) -> str | None:
        """The policy that is ahead of all others by more than luck explains, if there is one."""
        sound = self.reliable and self._leader.runs >= FEWEST_RUNS
        return self.ranking[0] if sound and self.behind and not self._close else None

    @property
    def verdict(self) -> str:
        """The answer in words."""
        name = self.ranking[0]
        if not self.reliable:
            return "This log cannot rank these policies."
        if not self.behind:
            return self._leader.verdict
        if self._leader.runs < FEWEST_RUNS:
            return f"{name} leads, but it takes at least {FEWEST_RUNS} runs to rule out luck."
        if self._close:
            return f"{name} leads, but this log cannot tell it from {' or '.join(self._close)}."
        return f"{name} does best, by more than luck explains."

    @property
    def _leader(self) -> Replay:
        return self[self.ranking[0]]

    @property
    def _close(self) -> list[str]:
        return [name for name, gap in self.behind.items() if gap.low <= 0 <= gap.high]

    def summary(self, most: int = SHOWN) -> TextTable:
        first, rows, doubted = self._leader, [], dict[str, list[str]]()
        for name in self.ranking:
            each, gap = self[name], self.behind.get(name)
            behind = [gap.figure(), gap.span()] if gap else ["-", "-"]
            rows += [
                [name, each.estimate.figure(), each.estimate.span(), *behind, f"{each.matched:,}"]
            ]
            for doubt in each.doubts:
                doubted.setdefault(doubt, []).append(name)
        level = f"{100 * first.confidence:g}% interval"
        header = ["policy", "mean reward", level, "less the leader", "its interval", "matched"]
        lead = [self.verdict]
        for doubt, names in doubted.items():
            lead += unreliable([doubt], f"The estimate for {' and '.join(names)}")
        about = (
            f"{first.runs:,} runs over {first.rows:,} rows. "
            f"The log itself earned {digits(first.logged_mean)}."
        )
        notes = dict.fromkeys(note for each in self.values() for note in each.notes)
        return TextTable(header, rows, [about, *notes], lead)

    def _tables(self) -> Tables:
        return _tables(self)

    def _stored(self) -> dict[str, Any]:
        return {"replays": dict(self), "ranking": self.ranking, "behind": self.behind}

    def _panels(self) -> dict[str, Any]:
        from multiarm.logs.plots import estimates_panels

        shown = {name: (self[name].estimate, self[name].reliable) for name in self.ranking}
        first = self._leader
        caption = "What each policy would have earned for each decision, the best first."
        return estimates_panels("Mean reward", shown, first.logged_mean, first.confidence, caption)

    def to_dict(self) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in ("verdict", "winner", "ranking", "reliable")}
        behind = {name: dict(vars(gap)) for name, gap in self.behind.items()}
        policies = {name: each.to_dict() for name, each in self.items()}
        return found | {"behind": behind, "policies": policies}
