"""The block through which Python, the drivers and a policy's kernel share one state."""

from multiarm.checks import InputError, number, show
from multiarm.jit.compiler import inlined
from multiarm.jit.records import (
    Block,
    Blocks,
    Doubles,
    Indices,
    Integers,
    Keys,
    Record,
    Singles,
    shared,
)

WIDE = 64  # runs side by side; a Bandit has one lane

# Orders to a policy's kernel. They combine, and are carried out in this order.
LEARN, SCORE, PICK, TRY, DERIVE = 1, 2, 4, 8, 16
WEIGH = 32  # on its own, for `floor="auto"` to change `probabilities` and `favourites`
CHOOSE = SCORE | PICK | TRY

# The rows that every policy's arm state starts with.
ARM_FIELDS = ("mean", "count", "tries", "closed", "stale")

AUTO_FLOOR = -1.0
FAVOURITE_BITS = 24  # above these, `favourites` counts the changes of standing


@shared
class Frame(Block):
    kernel: int  # the address of the policy's compiled code
    picker: int  # and of the code that turns its scores into choices
    arms: int
    width: int  # the lanes
    stride: int  # floats from one field to the next
    step: int  # t: one more than the rewards seen and the choices awaiting one
    picks: int  # choices ever made, which numbers the random draws
    seed: int
    sign: float  # -1 where lower is better: hooks then see each reward negated
    floor: float
    share: float  # the probability of an even choice, as SCORE found it
    among: int  # how many arms `eligible` lists, or 0 for all
    patience: int
    settings: int  # the address of the policy's settings
    run_state: Doubles  # [field, lane]
    arm_state: Doubles  # [field, arm, lane]
    scores: Doubles  # [arm, lane]
    spreads: Doubles  # [arm, lane]: the second number of a belief
    draws: Doubles  # [arm, lane]
    draw_keys: Keys  # [arm, lane]
    work: Singles
    eligible: Integers
    run_keys: Keys  # [lane], as are the rest
    pick_keys: Keys
    leaders: Indices
    bars: Doubles  # the least score that ties with the leader's
    chosen: Indices  # what PICK writes and TRY reads
    rewarded: Indices  # the arms and the rewards that LEARN reads
    rewards: Doubles
    probabilities: Doubles  # of the next choice, by eligible arm
    favourites: int  # a code that stays the same while those stay alike
    owed: Doubles  # [arm]: its views in rankings, less its rewards learned
    # With `floor="auto"`, `kernel` is the floor's.
    hooks: int  # the address of the policy's
    contextual: int
    standings: Doubles  # [field, arm, lane], and then the runs' [field, lane]
    standing_floats: int
    boundaries: Doubles


@shared
class Given(Block):
    """What hooks read from `self`, ahead of the policy's own settings."""

    memory: Doubles
    scratch: Doubles
    context: Doubles  # NaN where a number is missing
    features: int
    arm_features: int
    capacity: int  # the features, and those of arms, that the tables are laid out for
    arm_capacity: int
    context_groups: Integers  # [feature]: those of one key are in one group
    arm_groups: Integers
    partners: Integers  # [feature]: the arms' column of the same name, from 1, or 0 for none
    shared_tables: Doubles
    arm_blocks: Blocks  # [arm]
    unseen: float  # the sum of the squares of the context's features that have no column yet
    coming: int  # further rewards that will be learned before the next score


@inlined
def every_lane(block: Record) -> range:
    """The lanes, with their number hidden: LLVM would unroll a short loop, not vectorise it."""
    return range(block.width & -WIDE if block.lanes > 1 else 1)


def checked_floor(floor: float | str, arms: int) -> float:
    if floor == "auto":
        return AUTO_FLOOR
    least = number("floor (each arm's least probability, or 'auto')", floor, 0, 1)
    if least * arms > 1 + 1e-12:
        raise InputError(
            f"floor is {show(floor)}, but {arms} arms cannot each have that probability. "
            f"Use at most {1 / arms:.3g}, or 'auto'."
        )
    return least
