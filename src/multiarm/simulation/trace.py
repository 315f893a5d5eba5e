"""One run, step by step, for learners."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from multiarm.agents import AgentPolicy, Factory, Player, Tally, as_policy_or_agent
from multiarm.bandit import Bandit
from multiarm.checks import Arm, InputError, whole
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.spreadsheets import Columns, columns_of
from multiarm.display.text import TextTable, digits
from multiarm.engine.policy import Policy, Shape
from multiarm.environments.catalogue import Catalogue
from multiarm.environments.plain import Environment, as_problem
from multiarm.environments.problems import Problem
from multiarm.numerics.streams import PICKS, REWARDS
from multiarm.processes import isolated, seed_globals
from multiarm.simulation.plan import Plan, checked_plan

MAX_STEPS, MAX_ARMS = 10_000, 100


@dataclass(frozen=True)
class Step:
    """A choice, and what the policy knew of each arm when it made it.

    Attributes:
        step: Its number, from 1.
        move: "exploit" for a tried arm with the best estimate, else "explore".
        arm: The arm that was chosen.
        reward: What it paid.
        counts: Each arm's rewards so far, N.
        values: Each arm's estimate, Q.
        bonuses: Each arm's score less its estimate, or None for an arm that must be tried.
        probabilities: In place of bonuses, for a policy that draws its choices.
    """

    step: int
    move: str
    arm: Arm
    reward: float
    counts: list[int]
    values: list[float]
    bonuses: list[float | None] | None
    probabilities: list[float] | None


@dataclass(frozen=True, repr=False)
class Trace(Result):
    """One run, step by step.

    Attributes:
        steps: A `Step` for each choice.
        bandit: The bandit as it stands after the last step.
    """

    title = "One run, step by step"
    terms = {
        "t": "The step.",
        "Q": "The estimate of the arm's mean, from its N rewards so far.",
        "bonus": "What the policy adds to Q for doubt. It is inf for an arm that must be tried.",
        "chance": "The probability that the arm is chosen.",
    }

    steps: list[Step]
    bandit: Bandit

    def summary(self, most: int = SHOWN) -> TextTable:
        last = "chance" if self.steps[0].probabilities else "bonus"
        header = ["t", "move", "arm", "reward"]
        header += [each for arm in self.bandit.arms for each in (f"{arm}: N", "Q", last)]
        rows = []
        for step in self.steps:
            row = [str(step.step), step.move, str(step.arm), digits(step.reward, 3)]
            extras = step.bonuses or step.probabilities or [math.nan] * len(step.counts)
            for count, value, extra in zip(step.counts, step.values, extras, strict=True):
                row += [
                    str(count),
                    f"{value:.2f}",
                    "inf" if extra is None else f"{extra:.2f}".replace("nan", "-"),
                ]
            rows.append(row)
        best = "highest" if self.bandit.goal == "max" else "lowest"
        note = (
            f"Policy: {self.bandit.policy}. N, Q and {last} are as they stood before each choice. "
            f"To exploit is to take a tried arm with the {best} Q."
        )
        return TextTable(header, rows, [note])

    def to_dict(self) -> dict[str, Any]:
        steps = [dataclasses.asdict(step) for step in self.steps]
        return {"policy": str(self.bandit.policy), "arms": self.bandit.arms, "steps": steps}

    def _tables(self) -> Tables:
        return {"steps": self._by_step, "arms": self._by_arm}

    def _by_step(self) -> Columns:
        names = "step", "move", "arm", "reward"
        return {name: [getattr(step, name) for step in self.steps] for name in names}

    def _by_arm(self) -> Columns:
        arms, last = self.bandit.arms, "probability" if self.steps[0].probabilities else "bonus"
        return columns_of(
            {"step": step.step, "arm": arm, "chosen": arm == step.arm}
            | {"count": count, "value": value, last: math.nan if extra is None else extra}
            for step in self.steps
            for arm, count, value, extra in zip(
                arms,
                step.counts,
                step.values,
                step.bonuses or step.probabilities or [None] * len(arms),
                strict=True,
            )
        )

    def _panels(self) -> dict[str, Any]:
        from multiarm.simulation.trace_plots import trace_panels

        return trace_panels(self.steps, self.bandit.arms)


def trace(
    problem: Problem | Environment,
    policy: Policy | Factory | str | None = None,
    steps: int = 20,
    seed: int = 0,
    *,
    goal: str = "max",
) -> Trace:
    """Run 0 of `simulate`, played again by a Bandit that shows what it knew at each step.

    Args:
        problem: What the arms pay.
        policy: One policy or agent; `Auto` by default.
        steps: How many to play, at most 10,000.
        seed: As for `simulate`.
        goal: "max", or "min" where a lower reward is better.
    """
    problem, policy = as_problem(problem), as_policy_or_agent(policy)
    if isinstance(problem, Catalogue):
        raise InputError("A trace follows one choice a step, but this ranks several. Simulate it.")
    plan = checked_plan(problem, [policy], whole("steps", steps, 1, MAX_STEPS), 1, seed, goal=goal)
    whole("The number of arms to trace", len(problem.arms), 1, MAX_ARMS)
    return isolated(_traced, problem, policy, plan)


def _traced(problem: Problem, policy: Policy, plan: Plan) -> Trace:
    seed_globals(plan.seed, 0, REWARDS if problem.plain else PICKS)
    visit, player, record = problem.start(plan.seed, plan.steps), None, []
    if isinstance(policy, AgentPolicy):
        player = Player(policy, len(problem.arms), plan.seed, 0, plan.sign)
        player.check_context(problem)
    bandit = (Tally if player else Bandit)(problem.arms, policy, plan.seed, goal=plan.goal)
    for number in range(1, plan.steps + 1):
        counts, values, seen = bandit.counts, bandit.values, visit.context
        context, bonuses, probabilities = seen if policy.contextual else None, None, None
        if player:
            arm = problem.arms[index := player.choose(seen)]
        else:
            if policy.shape == Shape.INDEX:
                scores = bandit.scores(context).items()
                bonuses = [it - values[arm] if math.isfinite(it) else None for arm, it in scores]
            else:
                probabilities = list(bandit.probabilities(context).values())
            arm = bandit.choose(context)
        best, reward = (max if plan.sign > 0 else min)(values.values()), visit.pull(arm)
        move = "exploit" if counts[arm] and values[arm] == best else "explore"
        known = list(counts.values()), list(values.values()), bonuses, probabilities
        record.append(Step(number, move, arm, reward, *known))
        bandit.update(arm, reward, context)
        if player:
            player.update(index, reward, seen)
    return Trace(record, bandit)
