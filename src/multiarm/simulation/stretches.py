"""Plays the stretches of a simulation in which leaders seldom change, for a `rising` policy.

Each lane's leader is copied to the front, where the lanes lie side by side, so a step pays and
teaches them all with no looking up. No rival can pass what it will score at the end of a block of
steps, so a lane's arms are searched only when its leader falls to that. The choices are exactly
those of the policy's own kernel.
"""

import math
from typing import Any

from numpy import float64, int32, uint32

from multiarm.engine import hooks
from multiarm.engine.frame import ARM_FIELDS, WIDE, Frame, every_lane
from multiarm.engine.leaders import find_tie, highest, leader_at
from multiarm.engine.policy import Policy
from multiarm.engine.selection import any_of, exploring_keys, share_explored
from multiarm.environments.job import Job
from multiarm.environments.problems import Problem
from multiarm.environments.world import means_of_step, traits
from multiarm.jit.compiler import callback, inlined, once
from multiarm.jit.instructions import TIE, either, signs, trailing_zeros
from multiarm.jit.records import Pointer, Record, RecordType, block_at, local, shifted, view
from multiarm.numerics.streams import PICKS, REWARDS, mix, step_key
from multiarm.numerics.vector import tie_bar
from multiarm.simulation.curves import carry, end_point

BLOCK = WIDE  # steps
# A row of the front is one of `arm_state`, but for two that hooks do not see here.
MEAN_ROW, DATUM_ROW, OWN_ROW = ARM_FIELDS.index("tries"), ARM_FIELDS.index("stale"), len(ARM_FIELDS)

# `_compiled` fills these in.
FRAME: Any = None
JOB = FIXED_JOB = SETTINGS = PROBLEM = RUN = ARM = LANES = RUN_FLOATS = FRONT_FLOATS = FRAME
PAYS = SCHEDULED = HAS_DATA = pay = FRAME
STEADY = prepare = score = explore = tried = learn = derive = reward = FRAME


def _play_stretch(address: int, stop: int) -> int:
    """Play from `job.step` towards `stop`, and move that on. Returns 0 where a score is NaN."""
    job, fixed = block_at(JOB, address), block_at(FIXED_JOB, address)
    frame = block_at(FRAME, fixed.frame)
    policy, problem = block_at(SETTINGS, frame.settings), block_at(PROBLEM, fixed.settings)
    count, level, sign, lanes = fixed.arms, fixed.level, fixed.sign, every_lane(fixed)
    rows, playing = FRONT_FLOATS // LANES, fixed.playing if LANES > 1 else 1
    now, later, front = frame.run_state, local(float64, RUN_FLOATS), local(float64, FRONT_FLOATS)
    means, data = shifted(front, MEAN_ROW * LANES), shifted(front, DATUM_ROW * LANES)
    leaders, rivals, best = local(int32, LANES), local(float64, LANES), local(float64, LANES)
    earned, hits, lost = local(float64, LANES), local(float64, LANES), local(float64, LANES)
    picks, luck = local(uint32, WIDE), local(uint32, WIDE)
    paid, shown = local(float64, LANES), local(int32, LANES)  # the arm that is at the front
    for lane in lanes:
        earned[lane], hits[lane], lost[lane] = job.earned[lane], job.hits[lane], job.lost[lane]
        leaders[lane], rivals[lane], best[lane] = 0, math.inf, level * job.best[lane]
        _to_front(fixed, frame, front, shown, lane, 0, rows, HAS_DATA)

    # With more searches a step than this, the policy's own kernel is quicker.
    affordable = 0.09 * LANES if LANES > 1 else 0.5 + 8 / count
    step, exploring, scores = job.step, 0, frame.scores
    while step < stop and not job.signals[0]:
        start, end, known, searches = step, step + BLOCK, step + 1.0, 0
        for cell in range(RUN_FLOATS):
            later[cell] = now[cell]
        for lane in lanes:
            run, arm = view(RUN, later, lane, LANES, 1), view(ARM, front, lane, LANES, 1)
            prepare(policy, run, arm, float(end))
            rivals[lane] = either(STEADY, rivals[lane], math.inf)
        point = job.points[job.next_point]
        while step < min(end, stop):
            # Random numbers come 64 at a time: for as many lanes, or else for as many steps.
            cell = (step - start) * (LANES == 1)
            if not cell:
                _draw(fixed, frame, step, REWARDS, luck)
                exploring = _explorers(explore, policy, fixed, frame, step, picks)

            doubted = 0
            for lane in lanes:
                run, arm = view(RUN, now, lane, LANES, 1), view(ARM, front, lane, LANES, 1)
                doubted |= either(score(policy, run, arm, known) > rivals[lane], 0, 1 << lane)
            if doubted:
                known = step + 1.0
                for lane in lanes:
                    run, arm = view(RUN, now, lane, LANES, 1), view(ARM, front, lane, LANES, 1)
                    prepare(policy, run, arm, known)
            while doubted:
                lane, doubted = trailing_zeros(doubted) & (LANES - 1), doubted & (doubted - 1)
                _put_back(frame, front, lane, leaders[lane], rows)
                arms = view(ARM, frame.arm_state, lane, frame.stride, count)
                run = view(RUN, now, lane, LANES, 1)
                _score_all(score, policy, run, arms, known, scores)
                key = mix(frame.run_keys[lane] ^ step_key(fixed.seed, step, PICKS))
                leaders[lane] = leader = _leader(scores, count, key)
                if leader < 0:
                    return 0
                if not STEADY:
                    run = view(RUN, later, lane, LANES, 1)
                    _score_all(score, policy, run, arms, float(end), scores)
                scores[leader] = -math.inf
                rivals[lane], searches = _clear_of(highest(scores, count)), searches + 1
                _to_front(fixed, frame, front, shown, lane, leader, rows, HAS_DATA)
                if searches > 1.25 * LANES + 2 + affordable * (step + 1 - start):
                    stop = step + 1

            away = left = exploring if LANES > 1 else (exploring >> cell) & 1
            while left:
                lane, left = trailing_zeros(left) & (LANES - 1), left & (left - 1)
                index = any_of(picks[cell + lane], count)
                _put_back(frame, front, lane, leaders[lane], rows)
                _to_front(fixed, frame, front, shown, lane, index, rows, HAS_DATA)
            if SCHEDULED:
                row, top = means_of_step(fixed, step)
                for lane in range(LANES):
                    means[lane], best[lane] = row[shown[lane]], level * top
            if PAYS:
                for lane in range(LANES):
                    paid[lane] = pay(problem, fixed, lane, shown[lane], luck[cell + lane])
            else:
                for lane in lanes:
                    paid[lane] = reward(problem, level * means[lane], data[lane], luck[cell + lane])
            for lane in lanes:
                run, arm = view(RUN, now, lane, LANES, 1), view(ARM, front, lane, LANES, 1)
                arm._count += 1
                tried(policy, arm)
                learn(policy, run, arm, arm, sign * paid[lane])
                derive(policy, run, arm)
                gap = best[lane] - sign * (level * means[lane])
                carry(earned, hits, lost, lane, paid[lane], gap)
            while away:
                lane, away = trailing_zeros(away) & (LANES - 1), away & (away - 1)
                run, arm = view(RUN, later, lane, LANES, 1), view(ARM, front, lane, LANES, 1)
                index = shown[lane]
                rated = _clear_of(score(policy, run, arm, float(end)))
                rated = either(index == leaders[lane], -math.inf, rated)
                rivals[lane] = either(rivals[lane] > rated, rivals[lane], rated)  # keeps a NaN
                _put_back(frame, front, lane, index, rows)
                _to_front(fixed, frame, front, shown, lane, leaders[lane], rows, HAS_DATA)

            step += 1
            if step == point:
                end_point(job, playing, earned, hits, lost)
                point = job.points[job.next_point]
        job.signals[1] += playing * (step - start)

    for lane in lanes:
        job.earned[lane], job.hits[lane], job.lost[lane] = earned[lane], hits[lane], lost[lane]
        _put_back(frame, front, lane, leaders[lane], rows)
    job.step = step
    return 1


@inlined
def _cells(job: Record) -> range:
    """64, hidden as in `every_lane`."""
    return range(WIDE * job.width // job.lanes & -WIDE)


@inlined
def _draw(job: Record, frame: Record, first: int, purpose: int, keys: Pointer) -> None:
    for cell in _cells(job):
        step, key = first + cell * (job.lanes == 1), frame.run_keys[cell * (job.lanes > 1)]
        keys[cell] = mix(key ^ step_key(job.seed, step, purpose))


@inlined
def _explorers(
    explore: Any, policy: Record, job: Record, frame: Record, first: int, picks: Pointer
) -> int:
    """A bit for each of the next 64 choices that explores. Where any may, it draws `picks`."""
    arms, explores = float(job.arms), local(int32, WIDE)
    if not share_explored(frame.floor, arms, explore(policy, arms, first + 1.0)):
        return 0
    _draw(job, frame, first, PICKS, picks)
    for cell in _cells(job):
        own = explore(policy, arms, first + cell * (job.lanes == 1) + 1.0)
        cut = exploring_keys(share_explored(frame.floor, arms, own))
        explores[cell] = either(picks[cell] < cut, int32(-1), int32(0))
    exploring: int = signs(explores)
    return exploring


@inlined
def _to_front(
    job: Record,
    frame: Record,
    front: Pointer,
    shown: Pointer,
    lane: int,
    index: int,
    rows: int,
    has_data: bool,
) -> None:
    cell, shown[lane] = index * job.lanes + lane, index
    for row in range(rows):
        if not MEAN_ROW <= row < OWN_ROW:
            front[row * job.lanes + lane] = frame.arm_state[row * frame.stride + cell]
    front[MEAN_ROW * job.lanes + lane] = job.means[cell]
    if has_data:
        front[DATUM_ROW * job.lanes + lane] = job.data[index]


@inlined
def _put_back(frame: Record, front: Pointer, lane: int, index: int, rows: int) -> None:
    cell = index * frame.lanes + lane
    for row in range(rows):
        if not MEAN_ROW <= row < OWN_ROW:
            frame.arm_state[row * frame.stride + cell] = front[row * frame.lanes + lane]


@inlined
def _score_all(
    score: Any, policy: Record, run: Record, arms: Record, step: float, scores: Pointer
) -> None:
    for index in range(len(arms)):
        scores[index] = score(policy, run, arms[index], step)


@inlined
def _leader(scores: Pointer, count: int, key: Any) -> int:
    """The arm with the top score, with ties broken as a picker does, or -1 for a NaN."""
    bar = tie_bar(highest(scores, count))
    leader = leader_at(scores, count, bar)
    if leader >= 0:
        return leader
    place, met = find_tie(1, scores, count, bar, any_of(key, -leader))
    return place if met == -leader else -1


@inlined
def _clear_of(score: float) -> float:
    """What is above this does not tie with the score."""
    return max(score * (1 + 2 * TIE), score * (1 - 2 * TIE))


def stretch_address(policy: Policy, problem: Problem, lanes: int) -> int:
    own = hooks.settings_of(policy, True)
    return _compiled(type(policy), type(problem), lanes, own, traits(problem))


@once
def _compiled(kind: Any, problem: Any, lanes: int, own: Any, problem_traits: Any) -> int:
    pay, scheduled, has_data, settings = problem_traits
    run, arm = hooks.run_record(kind, lanes, ()), hooks.arm_record(kind, lanes, (), True)
    return callback(
        _play_stretch,
        [kind, problem],
        FRAME=Frame.layout(lanes, fixed=True),
        JOB=Job.layout(lanes),
        FIXED_JOB=Job.layout(lanes, fixed=True),
        SETTINGS=hooks.settings_record(own),
        PROBLEM=RecordType(settings, fixed=True),
        RUN=run,
        ARM=arm,
        LANES=lanes,
        RUN_FLOATS=len(run.rows) * lanes,
        FRONT_FLOATS=(OWN_ROW + len(kind.arm_state)) * lanes,
        STEADY=vars(kind).get("steady", False),
        HAS_DATA=has_data,
        SCHEDULED=scheduled,
        PAYS=pay is not None,
        pay=pay,
        reward=inlined(problem.reward),
        **hooks.compiled_hooks(kind),
    )
