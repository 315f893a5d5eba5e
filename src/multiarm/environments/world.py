"""A problem's kernel: its reward, compiled inside the loop over lanes."""

import contextlib
import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from multiarm.checks import MAX_REWARD, InputError
from multiarm.engine.frame import every_lane
from multiarm.environments.job import MOVE, Job
from multiarm.jit.compiler import callback, inlined, is_ours, once
from multiarm.jit.instructions import larger
from multiarm.jit.records import Record, RecordType, aligned, block_at, call, shifted
from multiarm.numerics.streams import DRIFT, REWARDS, for_arm, mix, normal, run_keys, step_key

Problem = Any  # which starts a visit, and so imports this

# `world_address` fills these in for each problem.
JOB: Any = None
FIXED_JOB = SETTINGS = LANES = DRIFTS = SCHEDULED = HAS_DATA = CHECKED = PAYS = reward = pay = JOB


@inlined
def move_to(job: Record, address: int, step: int) -> None:
    """Bring the true means and their level to the next step that is played."""
    job.step = step
    if step == job.changes[job.phase]:
        for lane in range(job.width):
            row = job.phase * job.start_rows + min(job.run + lane, job.start_rows - 1)
            best = -math.inf
            for arm in range(job.arms):
                job.means[arm * job.width + lane] = mean = job.starts[row * job.arms + arm]
                best = max(best, job.sign * mean)
            job.best[lane] = best
        job.phase += 1
    elif job.drift:
        call(job.world, address, MOVE)
    if step == job.next_level:
        job.level = job.levels[step // job.level_every % job.level_count]
        job.next_level += job.level_every


def _move_or_pay(address: int, order: int) -> int:
    job = block_at(JOB, address)
    keys, means, best, step, sign = job.keys, job.means, job.best, job.step, job.sign
    if order == MOVE:
        if DRIFTS:
            shared, size, low, high = step_key(job.seed, step, DRIFT), job.drift, job.low, job.high
            for lane in range(LANES):
                best[lane] = -math.inf
            for arm in range(job.arms):
                for lane in range(LANES):
                    key = for_arm(mix(keys[lane] ^ shared), arm)
                    mean = means[arm * LANES + lane] + size * normal(key)
                    mean = min(mean, 2 * high - mean)  # reflected at both ends
                    mean = min(max(mean, 2 * low - mean), high)
                    means[arm * LANES + lane], best[lane] = mean, max(best[lane], sign * mean)
        return 1

    problem, shared = block_at(SETTINGS, job.settings), step_key(job.seed, step, REWARDS)
    chosen, paid, expected, datum = job.chosen, job.paid, job.expected, job.datum
    data, level = job.data, job.level
    if SCHEDULED:
        means, top = means_of_step(job, step)
        for lane in every_lane(job):
            best[lane] = top
    for lane in range(LANES):  # on its own, since looking up does not vectorise
        arm = chosen[lane]
        expected[lane] = level * means[arm if SCHEDULED else arm * LANES + lane]
        if HAS_DATA:
            datum[lane] = data[arm]
    luck = job.luck
    for lane in every_lane(job):  # on its own too, since twice as many keys fit in a vector
        luck[lane] = mix(keys[lane] ^ shared)
    if PAYS:
        fixed = block_at(FIXED_JOB, address)
        for lane in range(LANES):
            paid[lane] = pay(problem, fixed, lane, chosen[lane], luck[lane])
        return 1
    for lane in every_lane(job):
        paid[lane] = reward(problem, expected[lane], datum[lane], luck[lane])
    if CHECKED:
        for lane in range(LANES):
            job.unpaid |= not abs(paid[lane]) <= MAX_REWARD
    return 1 - job.unpaid


def world_address(problem: Problem, lanes: int) -> int:
    return _compiled(type(problem), lanes, problem.drift > 0, *traits(problem))


def traits(problem: Problem) -> tuple[Any, bool, bool, tuple[str, ...]]:
    """What kernels are compiled for: `pay`, means by step, a datum by arm, and the settings."""
    scheduled = problem.schedule is not None or problem.features > 0
    has_data = problem.data.size > 0 and problem.pay is None
    return problem.pay, scheduled, has_data, tuple(problem.settings)


@inlined
def means_of_step(job: Record, step: int) -> tuple[Any, float]:
    """A row of the schedule, and the greatest of sign times mean in it."""
    means, top = shifted(job.schedule, step * job.arms), -math.inf
    for arm in range(job.arms):
        top = larger(top, job.sign * means[arm])
    return means, top


@once
def _compiled(
    kind: Any, lanes: int, drifts: bool, pay: Any, scheduled: bool, has_data: bool, settings: Any
) -> int:
    own = inlined(kind.reward)

    def guarded(problem: Any, mean: float, datum: float, key: Any) -> float:
        try:
            return 1.0 * own(problem, mean, datum, key)
        except Exception:  # no exception can leave a kernel
            return math.nan

    return callback(
        _move_or_pay,
        kind,
        JOB=Job.layout(lanes),
        FIXED_JOB=Job.layout(lanes, fixed=True),
        SETTINGS=RecordType(settings, fixed=True),
        LANES=lanes,
        DRIFTS=drifts,
        SCHEDULED=scheduled,
        HAS_DATA=has_data,
        PAYS=pay is not None,
        pay=pay,
        CHECKED=not is_ours(kind),
        reward=own if is_ours(kind) else inlined(guarded),
    )


def job_for(
    problem: Problem, seed: int, first: int, runs: int, steps: int, lanes: int, **fields: float
) -> Job:
    """A job with all that the problem needs to pay some runs, and any further `fields`."""
    arms, levels = len(problem.arms), np.ones(1) if problem.level is None else problem.level
    job = Job(
        seed=seed, arms=arms, steps=steps, runs=runs, width=lanes, drift=problem.drift, **fields
    )
    job.level_every, job.level_count = problem.every or -(-steps // len(levels)), len(levels)
    job.start_rows, (job.low, job.high) = problem.means.shape[1], problem.bounds
    job.high /= max(levels.max(), 1.0)  # so a drifting mean stays in range at any level
    contexts, schedule = np.empty(0), problem.schedule
    if problem.plain:  # which writes each context as it comes
        contexts = np.zeros((steps, problem.features))
    else:
        job.world = world_address(problem, lanes)
        if problem.features:
            contexts, schedule = problem.episode(seed, first, steps)
    job.point(
        settings=np.array([*problem.settings.values()], float),
        run_keys=run_keys(seed, first, runs + lanes),
        starts=problem.means,
        changes=np.array([0, *problem.changes, -1]),
        schedule=np.empty(0) if schedule is None else np.ascontiguousarray(schedule),
        levels=levels,
        contexts=contexts,
        data=problem.data,
        means=aligned((arms, lanes)),
    )
    job.allocate(**dict.fromkeys(("luck", "best", "lost", "expected", "datum"), lanes))
    return job


def reward_error(problem: Problem, job: Job) -> InputError:
    """Draws the failed reward again in Python, so that an exception shows its own traceback."""
    lane = np.argmin(abs(job.arrays["paid"]) <= MAX_REWARD)
    mean, datum, key, paid = (
        job.arrays[name][lane] for name in ("expected", "datum", "luck", "paid")
    )
    with np.errstate(all="ignore"), contextlib.suppress(NotImplementedError):
        type(problem).reward(SimpleNamespace(**problem.settings), mean, datum, key)
    return InputError(
        f"{type(problem).__name__}.reward raised an error or gave {paid:g} for a mean of {mean:g}, "
        "but a reward must be a finite number. Correct it."
    )
