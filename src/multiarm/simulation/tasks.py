"""A task is some runs of one policy. It depends on nothing else, so any worker can play it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from multiarm.agents import AgentPolicy
from multiarm.engine.contexts import Contexts
from multiarm.engine.frame import AUTO_FLOOR, WIDE
from multiarm.engine.kernel import kernel_addresses
from multiarm.engine.policy import Policy
from multiarm.engine.state import State, memory_floats, nan_score
from multiarm.environments.hosting import PlainProblem, host
from multiarm.environments.job import CURVES, ENTRY, Job
from multiarm.environments.problems import Problem
from multiarm.environments.world import job_for, reward_error, world_address
from multiarm.jit.callbacks import Callback
from multiarm.jit.compiler import INTERPRETED, is_ours
from multiarm.simulation.delivery import delivery
from multiarm.simulation.loop import play
from multiarm.simulation.plan import Plan, is_plain
from multiarm.simulation.seat import seat
from multiarm.simulation.stretches import stretch_address

FOLLOWED = 1_024  # runs whose paths are kept, for quantiles
STRETCH_WORK = 50_000_000  # from which the kernel for stretches repays its compiling
TASK_WORK = 60_000_000

Played = dict[str, np.ndarray]  # an `Outcome`'s arrays by run, its paths, and sums for its curves
BY_RUN = "regret", "total_reward", "pulls", "values"


@dataclass(frozen=True)
class Task:
    """Some runs, from the `first` on. How they are played depends on the whole plan alone."""

    policy: Policy
    problem: Problem
    plan: Plan
    first: int
    runs: int
    centre: float  # near the rewards, and taken off them before they are squared

    @property
    def size(self) -> int:
        return self.runs * self.plan.steps

    @property
    def plain(self) -> bool:
        return is_plain(self.policy, self.problem)

    @property
    def followed(self) -> int:
        """How many of its runs keep their paths."""
        return min(max(FOLLOWED - self.first, 0), self.runs)

    @cached_property
    def lanes(self) -> int:
        """Runs go side by side where there are enough, and their state stays in the cache."""
        plan, arms = self.plan, len(self.problem.arms)
        single = self.problem.features or INTERPRETED or self.plain or plan.runs < 16
        shared, own = memory_floats(self.policy)
        large = arms > 128 or max(plan.batch + plan.delay, shared + arms * own) > 50_000
        return 1 if single or large or any(self.policy.memory_sizes()) else WIDE

    @property
    def immediate(self) -> bool:
        """Whether one call can learn a reward and choose again. It has room for one context."""
        return self.plan.batch + self.plan.delay == 1 and not self.policy.contextual

    @property
    def _fused(self) -> bool:
        """An agent's hooks are given each order on its own."""
        return self.immediate and not isinstance(self.policy, AgentPolicy)

    @property
    def _work(self) -> int:
        """Roughly the nanoseconds that all the plan's runs take, for a simple policy."""
        steps = self.plan.runs * self.plan.steps
        return steps * (len(self.problem.arms) + 10) * (1 if self.lanes > 1 else 4)

    def split(self) -> list[Self]:
        """Smaller tasks. They ignore the workers, so that sums add up in one order."""
        plan, problem, lanes = self.plan, self.problem, self.lanes
        count = 2 ** min(max((self._work // TASK_WORK).bit_length(), 1), 8)
        if self.plain:  # whose steps may take any time
            count = min(max(self.size // 20_000, 32), 256)
        size = 1 if problem.features else self.runs // count  # each run has contexts of its own
        if plan.looks:
            size = min(size, 200_000 // (plan.looks * len(problem.arms)))
        size = max(-(-size // lanes), 1) * lanes
        spans = [(first, min(size, self.runs - first)) for first in range(0, self.runs, size)]
        return [
            replace(self, problem=problem.for_runs(plan.seed, first, runs), first=first, runs=runs)
            for first, runs in spans
        ]

    def compile(self) -> dict[str, int]:
        """Compile all that it needs. Returns where the job's optional kernels are, or 0."""
        plan, problem, lanes = self.plan, self.problem, self.lanes
        policy = self.policy.within(*problem.bounds)
        kernel_addresses(policy, lanes, self._fused)
        if not problem.plain:
            world_address(problem, lanes)
        delivers = plan.looks or not self.immediate
        moves = problem.drift or problem.features or problem.steps  # the last are rows in order
        ours = is_ours(type(problem)) and is_ours(type(policy)) and not problem.plain
        least = STRETCH_WORK if lanes > 1 else STRETCH_WORK / 8  # since one lane gains far more
        stretches = ours and policy.rising and self._work >= least
        stretches &= not (delivers or moves or plan.floor == AUTO_FLOOR or INTERPRETED)
        return {
            "delivery": delivery() if delivers else 0,
            "stretch": stretch_address(policy, problem, lanes) if stretches else 0,
        }

    def __call__(self, signals: np.ndarray | None = None) -> Played:
        played = self.play(np.zeros(2, np.int64) if signals is None else signals)
        if not self.problem.knows_means:
            played["curves"][:, 1] = np.nan
        none = np.empty(0, int)
        return {"stopped_at": none, "declared": none, "wrong": none > 0, **played}

    def play(self, signals: np.ndarray) -> Played:
        plan, problem = self.plan, self.problem
        policy, arms = self.policy.within(*problem.bounds), len(problem.arms)
        state = State(policy, arms, plan.seed, plan.floor, self.lanes, self._fused, plan.sign)
        if policy.contextual:
            Contexts(state).widen(problem.features)
        job, python, begin_world = self._job(state, signals), list[Callback](), None
        if isinstance(problem, PlainProblem):
            hosted, begin_world = host(problem, job, self.first, policy)
            python.append(hosted)
        if isinstance(policy, AgentPolicy):
            python.append(seat(policy, state, job, problem, self.first, begin_world))
        if not play(job.address):
            for callback in python:
                callback.check(f"In run {self.first + job.run:,}, after {job.step:,} steps.")
            raise reward_error(problem, job) if job.unpaid else nan_score(self.policy)

        kept, means = job.arrays, job.arrays["last_means"]
        if len(schedule := kept["schedule"]):
            means[:] = schedule.mean(axis=0) if problem.features else schedule[-1]
        means *= job.level
        played = {name: kept[name] for name in (*BY_RUN, "curves", "paths")}
        return (
            played
            | {"means": means, "rewarded": kept["rewarded"] > 0}
            | (self._stops(kept) if plan.looks else {})
        )

    def _job(self, state: State, signals: np.ndarray) -> Job:
        plan, runs, lanes, arms = self.plan, self.runs, state.lanes, len(self.problem.arms)
        job = job_for(
            self.problem,
            plan.seed,
            self.first,
            runs,
            plan.steps,
            lanes,
            **self.compile(),
            **{name: getattr(plan, name) for name in ("sign", "batch", "delay", "looks")},
            look_every=plan.look_every,
            centre=self.centre,
            followed=self.followed,
            immediate=self.immediate,
            frame=state.frame.address,
            features=state.given.features,
            arm_floats=state.arm_state.size,
            run_floats=state.run_state.size,
            memory_floats=state.memory.size,
        )
        points, marks, queued = plan.points, plan.marks, (plan.batch + plan.delay) * lanes
        job.allocate(
            earned=lanes, hits=lanes, total=lanes, queued_arms=queued, queued_rewards=queued
        )
        job.point(
            signals=signals,
            fresh=np.append(state.arm_state, state.run_state),
            memory=state.memory,
            keys=state.frame.arrays["run_keys"],
            chosen=state.chosen,
            paid=state.rewards,
            points=np.append(points, -1),
            curves=np.zeros((len(points), CURVES, 2)),
            marks=np.append(marks, -1),
            paths=np.zeros((len(marks), 2, self.followed)),
            ledger=np.zeros((runs, plan.looks, arms, ENTRY)),
            look_means=np.zeros((runs, plan.looks, arms)),
            pulls=np.zeros((runs, arms), np.int64),
            rewarded=np.zeros((runs, arms), np.int32),
            **{name: np.zeros(runs) for name in ("regret", "total_reward")},
            **{name: np.zeros((runs, arms)) for name in ("values", "last_means")},
        )
        return job

    def _stops(self, kept: Played) -> Played:
        """By run: the first verdict's step, its arm, and whether that was not then the one best."""
        from multiarm.simulation.stopping import first_verdicts

        step, arm = first_verdicts(kept["ledger"], self.plan, self.problem.bounds)
        run = np.arange(self.runs)
        means = kept["look_means"][run, (step - 1) // self.plan.look_every]
        if len(kept["schedule"]):
            means = kept["last_means"] if self.problem.features else kept["schedule"][step - 1]
        rivals = (self.plan.sign * (means - means[run, arm, None]) >= 0).sum(axis=1) - 1
        return {"stopped_at": step, "declared": arm, "wrong": (arm >= 0) & (rivals > 0)}
