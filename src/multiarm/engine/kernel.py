"""A policy's kernel: its hooks, compiled inside the loops over arms and lanes."""

import threading
from typing import Any

from numba import types

from multiarm.engine.frame import (
    ARM_FIELDS,
    LEARN,
    PICK,
    SCORE,
    SETTLE,
    TRY,
    Frame,
    Given,
    every_lane,
    floor_share,
)
from multiarm.engine.picking import (
    as_scored,
    draw_betas,
    draw_normals,
    keep_eligible,
    pick_by_weight,
    pick_highest,
)
from multiarm.engine.policy import Policy, Shape
from multiarm.numerics.compiler import callback, inlined
from multiarm.numerics.records import Layout, block_at, view

# `kernel_address` fills these in for each policy.
FRAME: Any = None
SETTINGS = RUN = ARM = LANES = BELIEF = BY_MEAN = NARROW = FRAME
prepare = score = explore = tried = learn = draw = pick = FRAME


def _carry_out(address: int, orders: int) -> int:
    """Returns 0 where a score is NaN."""
    frame = block_at(FRAME, address)
    policy = block_at(SETTINGS, frame.settings)
    run_state, arm_state, stride, count = frame.run_state, frame.arm_state, frame.stride, frame.arms

    chosen, rewarded, rewards = frame.chosen, frame.rewarded, frame.rewards
    if orders & SETTLE:
        for lane in range(LANES):
            arm = view(ARM, arm_state, lane, stride, count)[chosen[lane]]
            arm.count = arm.tries = arm.count + 1
            tried(policy, arm)
        frame.step += 1
    elif orders & LEARN:
        for lane in range(LANES):
            view(ARM, arm_state, lane, stride, count)[rewarded[lane]].count += 1
    if orders & (LEARN | SETTLE):
        for lane in range(LANES):
            arms = view(ARM, arm_state, lane, stride, count)
            run = view(RUN, run_state, lane, LANES, 1)
            learn(policy, run, arms, arms[rewarded[lane]], rewards[lane])

    eligible = frame.among if NARROW and frame.among else count
    if orders & SCORE:
        step, scores, spreads, broken = float(frame.step), frame.scores, frame.spreads, 0
        lanes = every_lane(frame)
        for lane in lanes:
            run = view(RUN, run_state, lane, LANES, 1)
            prepare(policy, run, view(ARM, arm_state, lane, stride, count), step)
        for index in range(0 if BY_MEAN and orders & PICK else count):
            for lane in lanes:
                run = view(RUN, run_state, lane, LANES, 1)
                rated = score(policy, run, view(ARM, arm_state, lane, stride, count)[index], step)
                if BELIEF:
                    value, spreads[index * LANES + lane] = rated
                else:
                    value = rated
                scores[index * LANES + lane] = value
                broken |= -int(value != value)
        if broken:
            return 0
        floor = floor_share(frame.floor, eligible, step)
        frame.share = floor + (1 - floor) * explore(policy, float(eligible), step)

    if orders & PICK:
        contest = arm_state if BY_MEAN else draw(frame)
        if NARROW and frame.among:
            contest = keep_eligible(frame, contest)
        pick(frame, contest, eligible)
        if NARROW and frame.among:
            chosen[0] = frame.eligible[chosen[0]]
        frame.picks += 1

    if orders & TRY:
        for lane in range(LANES):
            arm = view(ARM, arm_state, lane, stride, count)[chosen[lane]]
            arm.tries += 1
            tried(policy, arm)
        frame.step += 1
    return 1


_DRAWS = {Shape.BETA: draw_betas, Shape.NORMAL: draw_normals}
_HOOKS = ("prepare", "score", "explore", "tried", "learn")
_kernels: dict[tuple[type, int], Any] = {}
_compiling = threading.Lock()


def kernel_address(policy: Policy, lanes: int) -> int:
    """Where the kernel of this kind of policy is. Parameters are data, so one serves them all."""
    kind = type(policy)
    with _compiling:
        if (kind, lanes) not in _kernels:
            settings = {**Given.layout().fields, **dict.fromkeys(policy.settings(), types.float64)}
            _kernels[kind, lanes] = callback(
                _carry_out,
                kind,
                FRAME=Frame.layout(lanes),
                SETTINGS=Layout(settings, fixed=True),
                RUN=Layout(list(kind.run_state), lanes),
                ARM=Layout([*ARM_FIELDS, *kind.arm_state], lanes),
                LANES=lanes,
                NARROW=lanes == 1,
                BELIEF=kind.shape in _DRAWS,
                BY_MEAN=kind.score is Policy.score,  # then nothing needs copying
                draw=_DRAWS.get(kind.shape, as_scored),
                pick=pick_by_weight if kind.shape == Shape.LOTTERY else pick_highest,
                **{hook: inlined(getattr(kind, hook)) for hook in _HOOKS},
            )
    return _kernels[kind, lanes].address
