"""What a policy supplies to the engine."""

import dataclasses
import enum
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from multiarm.checks import number, unknown
from multiarm.jit.compiler import is_ours
from multiarm.jit.records import Record

# Columns fall into groups. A context's numbers share one, and an arm's curves have the last ones.
GROUPS, CURVE_GROUPS = 32, 4
NUMBER_GROUP, CURVE_GROUP, KEY_GROUP = 1, 2, 3

Shapes = list[tuple[int, ...]]
Fields = Mapping[str, np.ndarray]  # each has a value for every arm


def parameter(default: Any, *limits: Any, check: Callable[..., Any] = number, **rule: Any) -> Any:
    """A policy's field, which must pass `check`. Where its default is None, so may it be."""
    named_only = rule.pop("kw_only", False)
    checked = {"check": lambda name, value: check(name, value, *limits, **rule)}
    return dataclasses.field(default=default, kw_only=named_only, metadata=checked)


@dataclasses.dataclass
class Learned:
    """What a policy has learned, as a saved bandit holds it."""

    run: dict[str, float]
    arms: dict[str, Any]  # an array for each field, or one number for all arms
    memory: np.ndarray
    contexts: Any = None  # the saved form of a contextual policy's columns
    features: int = 0  # how many of them its tables have today


class Shape(enum.IntEnum):
    """What `score` returns, and so how the engine turns scores into a choice.

    Attributes:
        INDEX: A number. The highest wins.
        LOTTERY: The logarithm of a weight. Arms are drawn in proportion to their weights.
        BETA: The two shapes of a Beta belief. The highest draw wins.
        NORMAL: The mean and standard deviation of a normal belief. The highest draw wins.
    """

    INDEX = 0
    LOTTERY = 1
    BETA = 2
    NORMAL = 3


@dataclasses.dataclass(frozen=True)
class Policy:
    """An immutable description of a rule. It holds no learned state.

    The six hooks below are compiled, and see records in place of objects:

    - `self` has the numbers that `settings` returns;
    - `arm` has `mean`, `count` (rewards seen), `tries` (those and choices awaiting a reward),
      `closed` (1 while a choice leaves it out), `index`, and the fields of `arm_state`;
    - `arms[i]` is an arm and `len(arms)` is their number;
    - `run` has the fields of `run_state`. `run.random()` draws a number between 0 and 1, and
      `run.random_normal()` a standard normal one, both from the seed;
    - `run` and `arm` also have the arrays that `run_buffers` and `arm_buffers` declare;
    - `step` is t, the number of the step being decided, from 1.

    A subclass is a frozen dataclass. Its `shape`, an `ma.Shape`, says what a score is.
    If no hook writes `arm.mean`, the engine keeps the sample average there. `learn` may set an
    arm's `count` to 0 to restart it; `tries` then follows, and results keep the true counts.

    `steady = True` is a promise that makes simulation quicker: a score ignores `step`, and `learn`
    changes that arm's score alone, or else returns True. A subclass must make it anew.

    A saved bandit holds every field but the `derived` ones, which `prepare`, `tried` and `derive`
    work out again. To change the others, raise `state_version` and write `upgrade`.
    """

    name: ClassVar[str]  # as on the command line
    use: ClassVar[str]  # when to use it, in one line
    shape: ClassVar[Shape] = Shape.INDEX
    contextual: ClassVar[bool] = False  # then hooks read `self.features` floats at `self.context`
    scales_features: ClassVar[bool] = False  # then it gets those of arms standardised, with curves
    steady: ClassVar[bool] = False
    arm_state: ClassVar[Mapping[str, float]] = {}  # further fields, with their first values
    run_state: ClassVar[Mapping[str, float]] = {}
    derived: ClassVar[tuple[str, ...]] = ()
    state_version: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and not is_ours(cls):
            cls.name, cls.use = cls.__name__, "A rule of your own."

    def __new__(cls, *given: Any, **named: Any) -> Self:
        fields = [field.name for field in dataclasses.fields(cls)]
        for name in named:
            if name not in fields:
                raise unknown(f"parameter of {cls.name}", name, fields)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, check = getattr(self, field.name), field.metadata.get("check")
            if check and not (value is None and field.default is None):
                self.store(**{field.name: check(field.name, value)})

    @property
    def rising(self) -> bool:
        """A built-in index policy's promise, which lets a simulation follow each run's leader.

        No score falls as `step` grows, `learn` changes that arm's score alone, and no hook reads
        `arms`, `arm.index` or `arm.closed`.
        """
        return False

    def prepare(self, run: Record, arms: Record, step: float) -> None:
        """Work out what all arms share at this step. It vectorises unless it loops over arms."""

    def score(self, run: Record, arm: Record, step: float) -> Any:
        """Rate one arm, as `shape` says. Keep it free of loops, and of libm calls on the arm."""
        return arm.mean

    def explore(self, arms: float, step: float) -> float:
        """The probability of ignoring the scores and choosing evenly among that many `arms`."""
        return 0.0

    def tried(self, arm: Record) -> None:
        """Refresh what depends on `arm.tries`, which has just changed. Read nothing else."""

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> Any:
        """Take in a `reward`, which `arm.count` includes. See `steady` for what to return."""
        arm.mean += (reward - arm.mean) / arm.count

    def derive(self, run: Record, arm: Record) -> None:
        """Refresh what follows from the learned fields: after `learn`, and after loading."""

    def upgrade(self, version: int, learned: Learned) -> None:
        """Convert, in place, what was saved under an earlier `state_version`.

        Args:
            version: The one that it was saved under.
            learned: It has the run's fields in `learned.run`, and the arms' in `learned.arms`.
        """
        raise ValueError(f"{self.name} cannot convert version {version} of its state")

    def settings(self) -> dict[str, float]:
        """The numbers that hooks read from `self`: by default the fields, with NaN for None."""
        return {
            name: math.nan if value is None else float(value)
            for name, value in self.parameters().items()
            if not isinstance(value, tuple | str)
        }

    def new_arm(self, others: Fields) -> dict[str, float]:
        """An arm's first values, where they depend on the parameters or on the `others`' fields."""
        return {}

    def run_buffers(self) -> dict[str, int]:
        """The name and the length of each array of floats that hooks find on `run`.

        A buffer starts as zeros, and is saved with the bandit.
        """
        return {}

    def arm_buffers(self) -> dict[str, int]:
        """Likewise, the arrays that hooks find on each arm."""
        return {}

    def forget_arm(self, index: int, buffers: Fields) -> None:
        """Mend the run's buffers, in place, if they hold arms' indices and one arm is removed.

        Args:
            index: That of the removed arm. Each later arm's index falls by one.
            buffers: The arrays that `run_buffers` declares, by name.
        """

    def memory_sizes(self) -> tuple[int, int]:
        """How many zeroed floats hooks need at `self.memory`: shared ones, then each arm's.

        A policy that asks for any is simulated one run at a time.
        """
        return 0, 0

    def context_shapes(self, features: int, arm_features: int) -> tuple[Shapes, Shapes]:
        """A contextual policy's tables: those at `self.shared_tables`, and those in an arm's block.

        A block starts with the arm's features. Hooks find a block laid out for `self.capacity` and
        `self.arm_capacity` features, and must leave what lies past the present ones at 0. If the
        policy `scales_features`, the shared tables too are laid out for `self.capacity`. If
        not, a block is sure to have room for the present features only once its arm is rewarded.
        """
        return [], []

    def scratch_size(self, features: int, arm_features: int) -> int:
        """How many unsaved floats it needs at `self.scratch`.

        `learn` leaves in the first the reward that it had expected.
        """
        return 0

    def move_arm(
        self, shared: list[np.ndarray], own: list[np.ndarray], features: np.ndarray, real: bool
    ) -> None:
        """Adjust the tables before an arm gets these features. If not `real`, a scale changed."""

    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward that the rule is sound for."""
        return -math.inf, math.inf

    def negated(self) -> "Policy":
        """The same rule for negated rewards, which is what hooks see under `goal="min"`."""
        return self

    def within(self, low: float, high: float) -> "Policy":
        """A policy that chooses as this one does on rewards in a range, if one is quicker."""
        return self

    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def store(self, **checked: object) -> None:
        """Replace fields with their checked values, from `__post_init__`."""
        self.__dict__.update(checked)

    def __str__(self) -> str:
        """The policy as it is written on the command line."""
        changed = [
            re.sub(r" |\.0\b", "", f"{field.name}={getattr(self, field.name)!r}")
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name
