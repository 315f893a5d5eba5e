"""A task is some runs of one policy. It depends on nothing else, so any worker can play it."""

from dataclasses import dataclass

import numpy as np

from multiarm.agents import AgentPolicy
from multiarm.checks import goal_sign
from multiarm.engine.contexts import Contexts
from multiarm.engine.frame import AUTO_FLOOR, WIDE
from multiarm.engine.policy import Policy
from multiarm.engine.state import State, memory_floats, nan_score
from multiarm.environments.job import CURVES, ENTRY
from multiarm.environments.plain import PlainProblem, host
from multiarm.environments.problems import Problem
from multiarm.environments.world import job_for, reward_error
from multiarm.jit.callbacks import Callback
from multiarm.jit.compiler import INTERPRETED, is_ours
from multiarm.jit.records import aligned
from multiarm.simulation.delivery import delivery
from multiarm.simulation.loop import play
from multiarm.simulation.seat import seat
from multiarm.simulation.stretches import stretch_address

# An `Outcome`'s arrays by run, the sums for its curves, and its paths.
Played = tuple[list[np.ndarray], np.ndarray, np.ndarray]
FOLLOWED = 1_024  # runs whose paths are kept, for quantiles
MARKS = np.union1d(np.arange(1, 26) / 25, np.geomspace(0.0005, 0.1, 14))  # for either kind of axis
STRETCH_WORK = 50_000_000  # from which a further kernel is worth compiling; see `Plan.work`
MAX_POINTS = 2_000  # longer curves are thinned to this
BY_LANE = "earned", "hits", "total"


@dataclass(frozen=True)
class Plan:
    """The checked arguments of `simulate` that results depend on."""

    steps: int
    runs: int
    seed: int
    batch: int
    delay: int
    floor: float
    looks: int
    goal: str
    alone: bool = False  # each run has contexts of its own, and so a task of its own

    @property
    def sign(self) -> int:
        return goal_sign(self.goal)

    @property
    def points(self) -> np.ndarray:
        count = min(self.steps, MAX_POINTS)
        return np.arange(1, count + 1) * self.steps // count

    @property
    def marks(self) -> np.ndarray:
        """The points at which the runs that are followed are noted one by one."""
        points = self.points
        return points[np.unique(np.ceil(MARKS * len(points) - 1e-9).astype(int)) - 1]

    def followed(self, first: int, runs: int) -> int:
        """How many of a task's runs, from its first on, keep their paths."""
        return min(max(FOLLOWED - first, 0), runs)

    @property
    def look_every(self) -> int:
        return -(-self.steps // max(self.looks, 1))

    def immediate(self, policy: Policy) -> bool:
        """Whether one call can learn a reward and choose again. It has room for one context."""
        return self.batch + self.delay == 1 and not policy.contextual

    def delivery_address(self, policy: Policy) -> int:
        """0 where no reward is late and none is kept for a verdict."""
        return delivery() if self.looks or not self.immediate(policy) else 0

    def stretch_address(self, policy: Policy, problem: Problem) -> int:
        """0 where each step needs the whole loop, or the job is too small to repay compiling."""
        policy, lanes = policy.within(*problem.bounds), self.lanes(policy, problem)
        moves = problem.drift or problem.features or problem.steps  # the last are rows in order
        own_code = INTERPRETED or problem.plain or not is_ours(type(problem))
        extras = self.looks or self.floor == AUTO_FLOOR or not self.immediate(policy)
        small = self.work(policy, problem) < STRETCH_WORK
        if moves or own_code or extras or small or not (is_ours(type(policy)) and policy.rising):
            return 0
        return stretch_address(policy, problem, lanes)

    def lanes(self, policy: Policy, problem: Problem) -> int:
        """Runs go side by side where there are enough, and their state stays in the cache."""
        arms, single = len(problem.arms), self.alone or INTERPRETED or is_plain(policy, problem)
        roomy = arms <= 128 and self.batch + self.delay <= 50_000 and not any(policy.memory_sizes())
        roomy = roomy and np.dot(memory_floats(policy), (1, arms)) <= 50_000
        return WIDE if roomy and self.runs >= 16 and not single else 1

    def work(self, policy: Policy, problem: Problem) -> int:
        """Roughly the nanoseconds that the runs take, for a simple policy."""
        alone = self.lanes(policy, problem) == 1
        return self.runs * self.steps * (len(problem.arms) + 10) * (4 if alone else 1)

    def task_size(self, policy: Policy, problem: Problem) -> int:
        """Runs in a task. It ignores the workers, so that sums add up in one order."""
        if self.alone:
            return 1
        lanes, arms = self.lanes(policy, problem), len(problem.arms)
        work = self.work(policy, problem)
        tasks = 2 ** min(max((work // 60_000_000).bit_length(), 1), 8)  # of some milliseconds each
        if is_plain(policy, problem):  # whose steps may take any time
            tasks = min(max(self.runs * self.steps // 20_000, 32), 256)
        size = self.runs // tasks
        if self.looks:
            size = min(size, 200_000 // (self.looks * arms))
        return max(-(-size // lanes), 1) * lanes


def is_plain(policy: Policy, problem: Problem) -> bool:
    return isinstance(policy, AgentPolicy) or problem.plain


@dataclass(frozen=True)
class Task:
    policy: Policy
    problem: Problem  # for these runs alone
    plan: Plan
    first: int
    runs: int
    centre: float

    @property
    def size(self) -> int:
        return self.runs * self.plan.steps

    @property
    def plain(self) -> bool:
        return is_plain(self.policy, self.problem)

    def __call__(self, signals: np.ndarray | None = None) -> Played:
        kept = self.play(signals)
        if not self.problem.knows_means:
            kept["curves"][:, 1] = np.nan
        stops = (
            self._stops(kept) if self.plan.looks else [*np.empty((2, 0), int), np.empty(0, bool)]
        )
        by_run = [kept[name] for name in ("regrets", "totals", "pulls", "values", "last_means")]
        return [*by_run, *stops, kept["rewarded"] > 0], kept["curves"], kept["paths"]

    def _stops(self, kept: dict[str, np.ndarray]) -> list[np.ndarray]:
        """By run: the first verdict's step, its arm, and whether that was not then the one best."""
        from multiarm.simulation.stopping import first_verdicts

        step, arm = first_verdicts(kept["ledger"], self.plan, self.problem.bounds)
        run = np.arange(self.runs)
        means = kept["look_means"][run, (step - 1) // self.plan.look_every]
        if len(kept["schedule"]):
            means = kept["last_means"] if self.plan.alone else kept["schedule"][step - 1]
        rivals = (self.plan.sign * (means - means[run, arm, None]) >= 0).sum(axis=1) - 1
        return [step, arm, (arm >= 0) & (rivals > 0)]

    def play(self, signals: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The job's arrays, once its runs are over."""
        plan, problem, arms, runs = self.plan, self.problem, len(self.problem.arms), self.runs
        lanes, policy = plan.lanes(self.policy, problem), self.policy.within(*problem.bounds)
        immediate, agent = plan.immediate(policy), isinstance(policy, AgentPolicy)
        state = State(
            policy, arms, plan.seed, plan.floor, lanes, immediate and not agent, plan.sign
        )
        if policy.contextual:
            Contexts(state).widen(problem.features)
        job = job_for(problem, plan.seed, self.first, runs, plan.steps, lanes)
        job.frame, job.centre, job.sign = state.frame.address, self.centre, plan.sign
        job.batch, job.delay, job.delivery = plan.batch, plan.delay, plan.delivery_address(policy)
        job.features, job.immediate = state.given.features, immediate
        job.stretch = plan.stretch_address(policy, problem)
        job.arm_floats, job.run_floats = state.arm_state.size, state.run_state.size
        job.memory_floats, job.looks, job.look_every = (
            state.memory.size,
            plan.looks,
            plan.look_every,
        )
        points, slots = plan.points, plan.batch + plan.delay
        marks, job.followed = plan.marks, plan.followed(self.first, runs)
        job.point(
            signals=np.zeros(2, np.int64) if signals is None else signals,
            fresh=np.append(state.arm_state, state.run_state),
            memory=state.memory,
            keys=state.frame.arrays["run_keys"],
            chosen=state.chosen,
            paid=state.rewards,
            queued_arms=np.zeros((slots, lanes), np.int32),
            queued_rewards=np.zeros((slots, lanes)),
            points=np.append(points, -1),
            curves=np.zeros((len(points), CURVES, 2)),
            marks=np.append(marks, -1),
            paths=np.zeros((len(marks), 2, job.followed)),
            ledger=np.zeros((runs, plan.looks, arms, ENTRY)),
            look_means=np.zeros((runs, plan.looks, arms)),
            pulls=np.zeros((runs, arms), np.int64),
            rewarded=np.zeros((runs, arms), np.int32),
            **{name: np.zeros(runs) for name in ("regrets", "totals")},
            **{name: np.zeros((runs, arms)) for name in ("values", "last_means")},
            **dict(zip(BY_LANE, aligned((len(BY_LANE), lanes)), strict=True)),
        )
        python, begin_world = list[Callback](), None
        if isinstance(problem, PlainProblem):
            hosted, begin_world = host(problem, job, self.first, policy)
            python.append(hosted)
        if isinstance(policy, AgentPolicy):
            python.append(seat(policy, state, job, problem, self.first, begin_world))
        if not play(job.address):
            for callback in python:
                callback.check(f"In run {self.first + job.run:,}, after {job.step:,} steps.")
            raise reward_error(problem, job) if job.unpaid else nan_score(self.policy)
        if len(schedule := job.arrays["schedule"]):
            job.arrays["last_means"][:] = schedule.mean(axis=0) if plan.alone else schedule[-1]
        job.arrays["last_means"] *= job.level
        return job.arrays
