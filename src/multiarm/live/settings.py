"""What an experiment is: its arms, its policy and its rules. All but the arms is stored as JSON."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from multiarm.checks import MAX_REWARD, Arm, InputError, show, unknown
from multiarm.inference import TESTED_ARMS
from multiarm.live.errors import Conflict
from multiarm.live.inputs import listed

CHANGEABLE = "policy", "window", "floor", "cap", "margin", "retention"
RULES = *CHANGEABLE, "default_reward", "bounds", "goal", "control", "holdout", "metrics", "slots"
FEW_ARMS = 1000  # an experiment that starts with more is a catalogue
STRETCH = 100  # decisions. An epoch starts at a multiple of this
LONG_WINDOW = 3600  # seconds. In a longer one, the policy does not wait for it to close


@dataclass(frozen=True)
class Settings:
    arms: list[Arm]  # only ever added to: stored decisions name an arm by its place
    arm_status: list[str]  # active, paused or retired
    first_arms: int  # how many it started with
    policy: str
    built_in: bool
    parameters: dict[str, Any] | None  # all of a built-in policy's, since defaults may change
    seed: int
    contextual: bool
    window: float
    default_reward: float | None
    floor: float | str
    bounds: list[float] | None  # as declared
    limits: list[float]  # the least and greatest reward that is accepted
    created: float
    in_order: int | None = None  # below this, or always, observation n is decision n's outcome
    status: str = "running"  # or paused, or concluded
    held: Arm | None = None  # what everyone gets unless it is running
    goal: str = "max"
    control: Arm | list[Arm] | None = None  # a list where there are several slots
    holdout: float = 0.0
    margin: float | None = None
    cap: float | None = None
    metrics: dict[str, str] = dataclasses.field(default_factory=dict)  # each one's goal
    retention: float | None = None
    early: bool = False  # whether the policy learns before windows close
    generation: int = 0  # counts the times that the policy had to learn everything again
    restart: Sequence[int] = (0, 0)  # decisions made, and closed, at the last new window or cap
    stale: int = 0  # observations below this may be left over from before then
    slots: int = 1
    catalogue: bool = False  # whether it started with features, slots or many arms
    arm_changes: int = 0
    analyses: Sequence[list[Any]] = ()  # the other windows and caps that results were had under
    barred: Sequence[int] = ()  # the places of the arms that get no new draws: see `guardrails`

    def to_json(self) -> str:
        names = [field.name for field in dataclasses.fields(self)][2:]
        return json.dumps({name: getattr(self, name) for name in names}, allow_nan=False)

    def is_late(self, decided_at: float, arrived: float | None) -> bool:
        return arrived is not None and decided_at <= arrived - self.window

    def limited(self, total: float) -> float:
        """What a sum of rewards counts as."""
        return max(min(total, self._most), self.limits[0])

    @functools.cached_property
    def _most(self) -> float:
        return self.limits[1] if self.cap is None else min(self.cap, self.limits[1])

    @functools.cached_property
    def highest(self) -> float:
        """The greatest sum that is accepted. Under a cap within the limits, any is."""
        return MAX_REWARD if self._most == self.cap else self.limits[1]

    @functools.cached_property
    def is_limited(self) -> bool:
        return self.limits[0] > -MAX_REWARD or self.highest < MAX_REWARD

    def learning_from(self, closed: int) -> "Settings":
        """With the order of learning that suits them, after this many closed decisions."""
        in_order = closed if self.can_learn_early or self.default_reward is None else None
        return dataclasses.replace(self, early=self.can_learn_early, in_order=in_order)

    @property
    def can_learn_early(self) -> bool:
        return self.window > LONG_WINDOW and self.default_reward is not None

    @functools.cached_property
    def waits_needlessly(self) -> bool:
        return self.can_learn_early and not self.early

    @functools.cached_property
    def places(self) -> dict[str, int]:
        return {str(arm): place for place, arm in enumerate(self.arms)}

    @functools.cached_property
    def active(self) -> tuple[int, ...]:
        return tuple(place for place, status in enumerate(self.arm_status) if status == "active")

    @functools.cached_property
    def on_show(self) -> list[int]:
        return [place for place, status in enumerate(self.arm_status) if status != "retired"]

    @functools.cached_property
    def drops_retired(self) -> bool:
        """Whether the policy forgets an arm that is retired now."""
        return self.catalogue or len(self.arms) > FEW_ARMS

    @functools.cached_property
    def is_ranked(self) -> bool:
        """Whether it is a catalogue with too many arms or slots to explore for a winner."""
        return self.catalogue and (self.slots > 1 or len(self.arms) > TESTED_ARMS)

    @functools.cached_property
    def by_decision(self) -> bool:
        """Whether no reward can stand in for another, which had its own context or position."""
        return self.contextual or self.slots > 1

    @functools.cached_property
    def exposes_outcomes(self) -> bool:
        """Whether a decision's exposure has its outcome in it. See `observations`."""
        return self.early and self.by_decision

    @functools.cached_property
    def is_guarded(self) -> bool:
        """Whether a further metric can bar an arm, or has."""
        compares = self.control is not None and self.slots == 1 and len(self.arms) <= FEW_ARMS
        return bool(self.barred or (compares and self.metrics))

    @functools.cached_property
    def controls(self) -> list[Arm] | None:
        return [self.control] if isinstance(self.control, str | int) else self.control

    def place(self, arm: Arm) -> int:
        try:
            return self.places[str(arm)]
        except KeyError:
            raise unknown("arm", arm, self.arms) from None

    def eligible(self, among: Iterable[Arm] | None) -> tuple[int, ...]:
        """The places of the arms that one decision may choose from."""
        open_arms = self.active
        if among is not None:
            wanted = {self.place(arm) for arm in listed("arms", among)}
            if not wanted:
                raise InputError("among is empty, but a choice needs an arm. List at least one.")
            open_arms = tuple(sorted(p for p in wanted if self.arm_status[p] == "active"))
            if not open_arms:
                raise Conflict(
                    f"Every arm in {show(among)} is paused or retired, but a choice needs an "
                    "active one. List another, or resume one."
                )
            self._check_slots(len(open_arms), InputError)
        if self.held is None:
            return open_arms
        held = self.place(self.held)
        if among is not None and held not in open_arms:
            return open_arms[: self.slots]
        in_order = dict.fromkeys([held, *self.fixed(open_arms), *open_arms[: self.slots]])
        return tuple(in_order)[: self.slots]

    def drawn_from(self, eligible: tuple[int, ...]) -> tuple[int, ...]:
        """Those that are not barred, or all where that leaves none."""
        if not self.barred:
            return eligible
        return tuple(place for place in eligible if place not in self.barred) or eligible

    def fixed(self, eligible: Sequence[int]) -> list[int]:
        """The places of the control's arms that can be shown, up to one for each slot."""
        return [it for it in map(self.place, self.controls or ()) if it in eligible][: self.slots]

    def _check_slots(self, arms: int, error: type[InputError]) -> None:
        if arms < self.slots:
            raise error(
                f"There are {self.slots:,} slots and {arms:,} active arm{'s' * (arms != 1)} to "
                "fill them, but no arm is shown twice. Offer more arms."
            )

    def check_arms(self) -> None:
        """Refuse statuses under which some decision could not be made."""
        if self.held is not None and self.arm_status[self.place(self.held)] != "active":
            raise Conflict(
                f"Everyone gets {show(self.held)} while the experiment is {self.status}, so it "
                "must stay active. Resume the experiment first."
            )
        control: Any = self.control if self.holdout and self.slots == 1 else None
        if control is not None and self.arm_status[self.place(control)] == "retired":
            raise Conflict(f"{show(control)} is what the holdout gets, so it must stay. Pause it.")
        if not self.active:
            raise Conflict("That is the last active arm, and one must stay. Add or resume another.")
        self._check_slots(len(self.active), Conflict)

    def check_same(self, name: str, wanted: "Settings") -> None:
        """Arms may have been added since, but nothing else that was asked for may differ."""
        for field in "arms", *RULES, "built_in":
            old, new = getattr(self, field), getattr(wanted, field)
            if wanted.places.keys() - self.places.keys() if field == "arms" else old != new:
                raise Conflict(
                    f"{show(name)} already exists with {field}={show(old)}, not {show(new)}. Give "
                    "the same settings, or another name. To bring in an arm, add it first."
                )

    def check_reward(
        self, reward: float, what: str = "The reward is", error: type[InputError] = InputError
    ) -> None:
        low, high = self.limits
        if not low <= reward <= self.highest:
            raise error(
                f"{what} {reward:g}, but this experiment takes rewards from {low:g} to {high:g}. "
                "Rescale it, set a cap, or use wider bounds and a policy that takes them."
            )

    def with_arm_status(self, arm: Arm, status: str) -> "Settings":
        place = self.place(arm)
        if self.arm_status[place] == "retired" and status != "retired":
            raise Conflict(f"{show(arm)} is retired. Only set_arms can bring it back.")
        changed = [*self.arm_status[:place], status, *self.arm_status[place + 1 :]]
        (new := dataclasses.replace(self, arm_status=changed)).check_arms()
        return new

    def holding(self, status: str, arm: Arm | None) -> "Settings":
        usual = (self.slots > 1 and self.fixed(self.active)) or self.active
        place = usual[0] if arm is None else self.place(arm)
        if place not in self.active:
            raise Conflict(
                f"{show(arm)} is {self.arm_status[place]}, so it cannot be what everyone gets. "
                "Name an active arm."
            )
        return dataclasses.replace(self, status=status, held=self.arms[place])
