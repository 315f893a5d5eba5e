"""A policy's kernel: its hooks, compiled inside the loops over arms and lanes."""

import math
from typing import Any

from multiarm.checks import InputError
from multiarm.engine import hooks
from multiarm.engine.frame import DERIVE, LEARN, PICK, SCORE, TRY, Frame, every_lane
from multiarm.engine.hooks import CHOOSING, LEARNING, seed_draws
from multiarm.engine.policy import Policy, Shape
from multiarm.engine.selection import picker, share_explored
from multiarm.jit.compiler import (
    NumbaError,
    callback,
    cause,
    draws_unseeded,
    inlined,
    is_ours,
    once,
)
from multiarm.jit.records import Pointer, block_at, call, view

# `_compiled` fills these in for each policy.
FRAME: Any = None
SETTINGS = RUN = ARM = LANES = IMMEDIATE = STEADY = DRAWS = FRAME
prepare = score = explore = tried = learn = derive = keep = FRAME


def _run_hooks(address: int, orders: int) -> int:
    """Returns 0 where a choice met a score of NaN."""
    frame = block_at(FRAME, address)
    policy = block_at(SETTINGS, frame.settings)
    run_state, arm_state, stride, count = frame.run_state, frame.arm_state, frame.stride, frame.arms
    scores, spreads, chosen, lanes = frame.scores, frame.spreads, frame.chosen, every_lane(frame)
    stand = False  # whether the other arms' scores still stand

    if orders & LEARN:
        rewarded, rewards, sign, stand = frame.rewarded, frame.rewards, frame.sign, STEADY
        for lane in range(LANES):
            arms = view(ARM, arm_state, lane, stride, count)
            arm = arms[rewarded[lane]]
            arm._count += 1
            if IMMEDIATE:
                tried(policy, arm)
            run = view(RUN, run_state, lane, LANES, 1)
            if DRAWS:
                seed_draws(frame, run, lane, LEARNING + int(arm._count), arm.index)
            moved = learn(policy, run, arms, arm, sign * rewards[lane])
            derive(policy, run, arm)
            if STEADY:
                # A step of NaN shows up a score that is not steady after all.
                keep(score(policy, run, arm, math.nan), scores, spreads, arm.index * LANES + lane)
                if moved is not None and moved:
                    stand = False
        frame.step += IMMEDIATE

    if orders & SCORE:
        step, eligible = float(frame.step), float(frame.among if frame.among else count)
        for lane in lanes:
            run = view(RUN, run_state, lane, LANES, 1)
            if DRAWS:
                seed_draws(frame, run, lane, CHOOSING + frame.picks, count)
            prepare(policy, run, view(ARM, arm_state, lane, stride, count), step)
        for index in range(0 if stand else count):
            for lane in lanes:
                arm = view(ARM, arm_state, lane, stride, count)[index]
                run = view(RUN, run_state, lane, LANES, 1)
                if DRAWS:
                    seed_draws(frame, run, lane, CHOOSING + frame.picks, index)
                keep(score(policy, run, arm, step), scores, spreads, index * LANES + lane)
        frame.share = share_explored(frame.floor, eligible, explore(policy, eligible, step))

    if orders & PICK and not call(frame.picker, address, 0):
        return 0

    if not IMMEDIATE and orders & TRY:
        for lane in range(LANES):
            arm = view(ARM, arm_state, lane, stride, count)[chosen[lane]]
            arm._tries += 1
            tried(policy, arm)
        frame.step += 1

    if not IMMEDIATE and orders & DERIVE:
        for index in range(count):
            arm = view(ARM, arm_state, 0, stride, count)[index]
            tried(policy, arm)
            derive(policy, view(RUN, run_state, 0, LANES, 1), arm)
    return 1


@inlined
def _keep_number(rated: float, scores: Pointer, spreads: Pointer, cell: int) -> None:
    scores[cell] = rated


@inlined
def _keep_belief(rated: tuple[float, float], scores: Pointer, spreads: Pointer, cell: int) -> None:
    scores[cell], spreads[cell] = rated


def kernel_addresses(policy: Policy, lanes: int, immediate: bool) -> dict[str, int]:
    """Where the `kernel` and the `picker` of this kind of policy are. Parameters are only data.

    With `immediate` feedback it learns each reward before it chooses again, so no choice waits.
    """
    # A rising policy's step is so short that tests for NaN show, and it is quick to compile again.
    settings = hooks.settings_of(policy, immediate and policy.rising)
    names = settings, tuple(policy.run_buffers()), tuple(policy.arm_buffers())
    try:
        return _compiled(type(policy), lanes, immediate, *names)
    except NumbaError as error:
        raise InputError(
            f"The policy '{policy.name}' cannot be compiled ({cause(error)}). Make it a "
            "dataclass, and use only what help(ma.Policy) says that hooks can see."
        ) from error


@once
def _compiled(
    kind: type[Policy],
    lanes: int,
    immediate: bool,
    settings: Any,
    run_buffers: tuple[str, ...],
    arm_buffers: tuple[str, ...],
) -> dict[str, int]:
    hooks.check_class(kind, tuple(dict(settings)), [*run_buffers, *arm_buffers])
    habits = hooks.habits(kind)
    steady = immediate and vars(kind).get("steady", False) and kind.prepare is Policy.prepare
    steady = steady and not (habits.draws_to_choose or habits.restarts)
    compiled = callback(
        _run_hooks,
        kind,
        FRAME=Frame.layout(lanes),
        SETTINGS=hooks.settings_record(settings),
        RUN=hooks.run_record(kind, lanes, run_buffers),
        ARM=hooks.arm_record(kind, lanes, arm_buffers, immediate),
        LANES=lanes,
        IMMEDIATE=immediate,
        STEADY=steady,
        DRAWS=habits.draws_to_choose or habits.draws_to_learn,
        keep=_keep_belief if kind.shape in (Shape.BETA, Shape.NORMAL) else _keep_number,
        **hooks.compiled_hooks(kind),
    )
    if not is_ours(kind) and draws_unseeded(compiled):
        raise InputError(
            f"The policy '{kind.name}' uses np.random or random, so no seed could repeat its "
            "choices. In the hooks of an ma.Policy, use run.random() or run.random_normal()."
        )
    return {"kernel": compiled, "picker": picker(kind.shape, lanes)}
