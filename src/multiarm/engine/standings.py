"""Where each arm stands against the leader, as `floor="auto"` needs to know.

Rewards are compared only within a period, so a level that all arms share cancels, as in the
verdict. Standings change only at the review that ends a period.
docs/methods/exploration.md has the rule.
"""

import functools
import math

import numpy as np

from multiarm.engine.frame import ARM_FIELDS
from multiarm.inference.ranges import ENOUGH_ORDERS, ENOUGH_PEAKS
from multiarm.inference.sequences import boundary
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record, RecordType

NEW, OPEN, BEATEN, LEADER = 0.0, 1.0, 2.0, 3.0

# Every field starts at 0. Those that are derived come last.
ARM_STANDING = (
    "standing",
    "recent",  # rewards in this period
    "recent_total",
    "count",  # of all periods, as are the next three
    "mean",
    "squares",
    "most",
    "gap",  # how far it trails the leader
    "rows",  # what `gap` rests on: n·m / (n + m) for a period with n rewards, and m of the leader
    "shared",  # what those are worth in a direct comparison with the present leader
    "share",  # of the open arms' traffic; or, once it is beaten, of all
    "floor",
)
RUN_STANDING = (
    "count",
    "least",
    "most",
    "reviewed",  # `count` at the last review
    "led",  # and when the leader last had a reward
    "rivals",  # rewards of other arms that are still to come before the next review
    "changes",  # how many reviews have changed a standing
    "margin",  # by which the leader may trail an arm that counts as beaten
    "rest",  # the probability that the floors leave over
    "partner",  # the leader's index, or -1 where it takes no part
    "stand_in",  # the arm that is played where the policy wants a new one
    "current",  # whether the floors and the last three hold for a choice among all arms
)
DERIVED = ("floor", "rest", "partner", "stand_in", "current")
POLICY_ARM = RecordType(ARM_FIELDS)

RIVALS = 0.25  # the most traffic for arms that are not beaten yet
GROWTH = 1 / 16  # of all rewards, or of the evidence, from one review to the next
MANY = 60  # arms
FEWEST = 32  # rewards in a period
FAR = 10  # ranges beyond those seen, at which a reward is cut off
ENOUGH_RESULTS = 100  # for a new arm, however many more are awaited
LEVEL = 4  # gaps under the root of this many standard errors count as alike
TRICKLE = 0.08  # by step t, beaten arms cost 2·√(t·rivals) times this many standard deviations
_POINTS, _SPACING = 80, 0.1  # of the logarithm of the precision
_COUNTS, _PLACES = np.array([2, 3, 5, 10, 32, 256, 2**13, 2**20]), np.arange(8.0)  # of arms


@functools.cache
def _verdict_squares() -> np.ndarray:
    precisions = np.exp(_SPACING * np.arange(_POINTS))
    return boundary(precisions, 0.05 / _COUNTS[:, None]) ** 2


@functools.lru_cache(64)
def needed_evidence(arms: int) -> np.ndarray:
    """The squared z at which an arm is beaten, by the precision of its comparison.

    It is the verdict's, with a margin: the two are not reckoned alike, and every rival must pass.
    The verdict's is slow to work out, and nearly linear in the logarithm of the number of arms.
    """
    place = np.interp(math.log(arms), np.log(_COUNTS), _PLACES)
    shares = np.maximum(1 - abs(_PLACES - place), 0)[:, None]
    return (1.05 + 0.07 * math.log(max(arms - 1, 1))) * (shares * _verdict_squares()).sum(axis=0)


@inlined
def note_reward(run: Record, arm: Record, reward: float) -> bool:
    """Says whether a review is due."""
    if run.most > run.least:  # so that one wild reward cannot keep an arm open for good
        reach = FAR * (run.most - run.least)
        reward = min(max(reward, run.least - reach), run.most + reach)
    run.least = min(run.least, reward) if run.count else reward
    run.most = max(run.most, reward) if run.count else reward
    arm.most = max(arm.most, reward) if arm.count else reward
    run.count += 1
    arm.count += 1
    surprise = reward - arm.mean
    arm.mean += surprise / arm.count
    arm.squares += surprise * (reward - arm.mean)
    arm.recent += 1
    arm.recent_total += reward
    run.rivals -= arm.standing != LEADER
    since = run.count - run.reviewed
    return since >= FEWEST and (run.rivals <= 0 or since >= max(GROWTH * run.count, FEWEST * 8))


@inlined
def review(frame: Record, run: Record, arms: Record, policy_arms: Record) -> None:
    leader = _leader(run, arms)
    for index in range(len(arms)):
        arm = arms[index]
        if arm.recent and leader.recent and index != leader.index:
            rows = arm.recent * leader.recent / (arm.recent + leader.recent)
            rows = min(rows, _credited(arm, run.count - run.reviewed, len(arms)))
            gap = leader.recent_total / leader.recent - arm.recent_total / arm.recent
            arm.rows, arm.shared = arm.rows + rows, arm.shared + rows
            arm.gap += (gap - arm.gap) * rows / arm.rows
    leader = _succeeded(arms, leader)

    changed, rows = False, 0.0
    for index in range(len(arms)):
        arm, tries = arms[index], policy_arms[index * arms.lanes].tries
        waits = arm.standing == NEW and arm.count < min(max(tries - arm.count, 1.0), ENOUGH_RESULTS)
        standing = NEW if waits else _judged(frame, run, arms, arm, leader)
        standing = LEADER if index == leader.index else standing
        changed, rows = changed | (standing != arm.standing), rows + arm.shared
        arm.standing, arm.recent, arm.recent_total = standing, 0.0, 0.0
    run.changes += _share_out(arms, leader, run.margin, changed)
    run.reviewed, run.rivals, run.current = run.count, max(GROWTH * rows, len(arms)), 0.0


@inlined
def _credited(arm: Record, period: float, arms: int) -> float:
    """Rows beyond an arm's floor were the policy's doing, and had only as many of the leader's
    beside them. Among many arms they often have no stratum of their own, and then say nothing."""
    due = period * arm.share * (RIVALS if arm.standing == OPEN else 1)
    due = period if arm.standing == NEW else due + 2 * math.sqrt(due) + 1
    return (due + arm.recent) / 2 if arms <= MANY else due


@inlined
def _judged(frame: Record, run: Record, arms: Record, arm: Record, leader: Record) -> float:
    """OPEN or BEATEN."""
    noise = math.sqrt(leader.squares / max(leader.count, 1.0))
    room = min(leader.mean - run.least, run.most - leader.mean)
    precision = (room / noise if room < noise else 1.0) * math.sqrt(arm.shared)
    place = min(math.log(max(precision, 1.0)) / _SPACING + 0.5, _POINTS - 1)
    needed = frame.boundaries[int(place)]
    evidence, gap = _evidence(arm, leader, run.margin), arm.gap + run.margin
    enough = evidence > needed * (0.7 if arm.standing == BEATEN else 1)
    if gap <= 0 or not enough or _is_thin(run, arm, frame.sign):
        return OPEN
    kept = min(2 * needed / evidence, 1.0)  # so that new results can overturn the old
    arm.rows, arm.shared = arm.rows * kept, arm.shared * kept
    arm.share = TRICKLE * max(noise / gap, 1) / math.sqrt(run.count * (len(arms) - 1))
    return BEATEN


@inlined
def _is_thin(run: Record, arm: Record, sign: float) -> bool:
    """Whether its earnings rest on too few rewards for a verdict, as in `ranges.thinness`."""
    if run.most - run.least == 1 and run.most * run.least == 0:  # clicks have no tail to show
        return False
    base = min(run.least if sign > 0 else -run.most, 0.0)
    total, peak = arm.count * (sign * arm.mean - base), arm.most - base
    squares = arm.squares + total * total / arm.count
    few = total * total < min(ENOUGH_ORDERS, arm.count / 10) * squares
    has_peak = sign > 0 and peak >= 0.9 * (run.most - base)
    return few or (has_peak and total < min(ENOUGH_PEAKS, arm.count / 10) * peak)


@inlined
def _share_out(arms: Record, leader: Record, margin: float, changed: bool) -> bool:
    """Give open arms shares of about 1 / gap², under which all would be beaten at the same time.

    Each change starts a stratum, so shares move only with a standing, or when one is far off.
    """
    longest, total = 1.0, 0.0
    for index in range(len(arms)):
        longest = max(longest, arms[index].shared * (arms[index].standing == OPEN))
    for index in range(len(arms)):
        arm = arms[index]
        behind = max(_evidence(arm, leader, margin) - 1, 0.0) / (arm.shared + 1)
        behind *= arm.gap + margin > 0
        arm.floor = (arm.standing == OPEN) / (behind + LEVEL / longest)
        total += arm.floor
    for index in range(len(arms)):
        arm = arms[index]
        changed |= arm.standing == OPEN and not 1 / 3 < arm.floor / total / arm.share < 3
    for index in range(len(arms) if changed else 0):
        if arms[index].standing == OPEN:
            arms[index].share = arms[index].floor / total
    return changed


@inlined
def _evidence(arm: Record, leader: Record, margin: float) -> float:
    """The gap squared, in standard errors. As in Bernstein's bound, the arm may not yet have shown
    the large rewards that would close the gap."""
    gap = arm.gap + margin
    unseen = (2 / 3) * abs(gap) * (max(arm.most, leader.most) - min(arm.mean, leader.mean))
    own, leaders = arm.squares / max(arm.count, 1.0), leader.squares / max(leader.count, 1.0)
    return arm.shared * gap * gap / (0.75 * (own + unseen) + 0.25 * leaders + 1e-300)


@inlined
def _leader(run: Record, arms: Record) -> Record:
    """The leader so far. Where there is none, or it is no longer shown, the most played arm."""
    leader, busiest = -1, 0
    for index in range(len(arms)):
        leader = index if arms[index].standing == LEADER else leader
        busiest = index if arms[index].recent > arms[busiest].recent else busiest
    if leader < 0 or (not arms[leader].recent and run.count - run.led > GROWTH * run.count):
        leader = busiest
        _hand_over(arms, arms[leader])
    if arms[leader].recent:
        run.led = run.count
    return arms[leader]


@inlined
def _succeeded(arms: Record, leader: Record) -> Record:
    """An arm takes over once it is ahead by more than a standard error."""
    best, top = leader.index, 0.0
    for index in range(len(arms)):
        arm = arms[index]
        if arm.recent and arm.gap < 0:
            surely = -arm.gap * (1 - 1 / math.sqrt(_evidence(arm, leader, 0.0) + 1e-300))
            best, top = (index, surely) if surely > top else (best, top)
    if best != leader.index:
        rows, shared = arms[best].rows, arms[best].shared
        _hand_over(arms, arms[best])
        leader.rows, leader.shared = rows, shared
    return arms[best]


@inlined
def _hand_over(arms: Record, leader: Record) -> None:
    """Two arms that both had a small share say half as much about each other."""
    gap, rows = leader.gap, leader.rows
    for index in range(len(arms)):
        arm = arms[index]
        arm.gap, arm.rows = arm.gap - gap, min(arm.rows, rows)
        arm.shared = arm.rows / 2
    leader.rows = leader.shared = 0.0
