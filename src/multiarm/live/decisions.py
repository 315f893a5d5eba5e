"""From requests to recorded decisions: retries and returning units first, then fresh draws."""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from multiarm.checks import Arm, InputError, show
from multiarm.inference import HELD
from multiarm.live.drawing import draw
from multiarm.live.errors import Conflict
from multiarm.live.inputs import answer_all, checked_text, context_json
from multiarm.live.ledger import Ledger
from multiarm.live.storage.records import Arrival, Kind, Stored, made_ids

if TYPE_CHECKING:
    from multiarm.live.learner import Learner

_ARM = attrgetter("arm")


class Decision(NamedTuple):
    """What a live experiment chose, as a named tuple.

    Attributes:
        id: What `Experiment.reward` needs to find it again.
        arm: The arm to show.
        probability: The probability with which that arm was drawn: its propensity.
    """

    id: str
    arm: Arm
    probability: float

    def to_dict(self) -> dict[str, Any]:
        """The fields by name."""
        return self._asdict()

    @property
    def arms(self) -> list[Arm]:
        """One for each slot. `arm` is the first."""
        return [self.arm]

    @property
    def probabilities(self) -> list[float]:
        """Each arm's probability of being at its position."""
        return [self.probability]


class Ranking(Decision):
    """A decision in a catalogue. As a tuple it has the same three fields."""

    arms: list[Arm] = None  # type: ignore[assignment]
    probabilities: list[float] = None  # type: ignore[assignment]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | vars(self)

    def __repr__(self) -> str:
        return f"Ranking(id={self.id!r}, arms={self.arms}, probabilities={self.probabilities})"


class DecisionRequest(NamedTuple):
    """One request for a decision. Make it with `decision_request`."""

    unit: str | None = None
    id: str | None = None
    among: Iterable[Arm] | None = None
    context: str | None = None  # as JSON


def decision_request(
    unit: Any = None, id: Any = None, among: Any = None, context: Any = None
) -> DecisionRequest:
    return DecisionRequest(
        None if unit is None else checked_text("unit", unit),
        None if id is None else checked_text("id", id),
        among,
        None if context is None else context_json(context),
    )


def rows_by_id(ledger: Ledger, ids: Collection[str]) -> dict[str, list[Stored]]:
    """The rows, one for each slot, of the decisions that have these ids."""
    found, slots = ledger.records.by_id(ids), ledger.settings.slots
    rankings = ledger.records.rankings(found.values(), slots) if slots > 1 else {}
    return {id: rankings.get(first.number) or [first] for id, first in found.items()}


class DecisionBatch:
    """Answers the requests of one transaction, and then writes what is new."""

    def __init__(self, learner: "Learner", requests: Sequence[DecisionRequest]) -> None:
        self.learner, self.ledger = learner, (ledger := learner.ledger)
        ids = {each.id for each in requests if each.id is not None}
        units = {each.unit for each in requests if each.unit is not None}
        self._by_id = rows_by_id(ledger, ids) if ids else {}
        self._by_unit = ledger.records.by_unit(units) if units else {}
        self._everyone = ledger.settings.eligible(None)
        self._decisions: list[tuple[Any, ...]] = []
        self._aliases: list[tuple[str, int, int | None]] = []
        self._returns: dict[int, Arrival | None] = {}

    def answer(self, request: DecisionRequest) -> Decision:
        """An InputError leaves everything as it was, so that other requests can go on."""
        unit, id, among, context = request
        if id in self._by_id:
            if unit is not None and unit != self._by_id[id][0].unit:
                raise Conflict(
                    f"The id {show(id)} was used before, but not for the unit {show(unit)}. "
                    "Give each decision an id of its own."
                )
            return self._decision(self._by_id[id])
        _check_context(self.learner, context)
        eligible = self._everyone if among is None else self.ledger.settings.eligible(among)
        again = self._standing(self._by_unit[unit], eligible) if unit in self._by_unit else None
        rows = again or self._drawn(request, eligible)
        if id is not None:  # a unit that comes back may well send its reward under the new id
            self._by_id[id] = rows
            self._aliases.append((id, rows[0].number, 1 if again else None))
        return self._decision(rows)

    def _standing(self, earlier: list[Stored], eligible: tuple[int, ...]) -> list[Stored] | None:
        """A unit's first decision, or in a catalogue its last, that can be shown again."""
        head, settings = self.ledger.head, self.ledger.settings
        for start in range(0, len(earlier), settings.slots)[:: -1 if settings.catalogue else 1]:
            rows = earlier[start : start + settings.slots]
            arms = tuple(map(_ARM, rows))
            # What a unit got during a pause was not drawn, so it does not outlast the pause.
            was_drawn = not rows[0].stratum.startswith(HELD)
            can_show = was_drawn and all(map(eligible.__contains__, arms))
            if can_show if settings.held is None else arms == eligible:
                if len(earlier) > len(rows):  # its events belong to this one again
                    back = Arrival(Kind.RETURN, "", head.decided - 0.5, head.clock)
                    self._returns |= {it.number: back if it in rows else None for it in earlier}
                return rows
        return None

    def _drawn(self, request: DecisionRequest, eligible: tuple[int, ...]) -> list[Stored]:
        (unit, id, _, context), head = request, self.ledger.head
        name, rows = id or made_ids(head.decided, 1)[0], []
        arms, probabilities, strata = draw(self.learner, eligible, 1, context)
        for slot, number in enumerate(range(head.decided - len(arms), head.decided)):
            row = number, name, arms[slot], probabilities[slot], strata[slot], head.clock
            self._decisions.append((*row, head.key, head.learned, unit, context))
            rows.append(Stored(*row, unit))
        if unit is not None:
            self._by_unit.setdefault(unit, []).extend(rows)
        if context and self.ledger.settings.catalogue and "contexts" not in head.progress:
            self.ledger.note(contexts=True)  # no one arm need be the best now
        return rows

    def _decision(self, rows: list[Stored]) -> Decision:
        first, names = rows[0], self.ledger.settings.arms
        if not self.ledger.settings.catalogue:
            return Decision(first.id, names[first.arm], first.probability)
        made = Ranking(first.id, names[first.arm], first.probability)
        made.arms = [names[row.arm] for row in rows]
        made.probabilities = [row.probability for row in rows]
        return made

    def write(self) -> None:
        if self._decisions:
            self.ledger.records.add_decisions(self._decisions, False)
        if self._aliases:
            self.ledger.records.add_aliases(self._aliases)
        if self._returns:
            self.ledger.records.set_returns(self._returns)


def decide_anonymous(learner: "Learner", count: int, among: Iterable[Arm] | None) -> list[Decision]:
    """A `DecisionBatch` of requests with no unit, id or context, without a step for each."""
    head, settings = learner.ledger.head, learner.ledger.settings
    if settings.catalogue or settings.contextual:
        return answer_all(DecisionBatch, learner, [DecisionRequest(among=among)] * count, False)
    eligible, end = settings.eligible(among), head.decided + count
    decisions: list[Decision] = []
    while (first := head.decided) < end:
        arms, probabilities, strata = draw(learner, eligible, end - first)
        ids, shared = made_ids(first, len(arms)), map(repeat, (head.clock, head.key, head.learned))
        rows = zip(range(first, end), ids, arms, probabilities, strata, *shared, strict=False)
        learner.ledger.records.add_decisions([*rows], True)
        fields = zip(ids, map(settings.arms.__getitem__, arms), probabilities, strict=True)
        decisions += map(tuple.__new__, repeat(Decision), fields)  # skips a Python call for each
    return decisions


def _check_context(learner: "Learner", context: str | None) -> None:
    settings = learner.ledger.settings
    if context is None and settings.contextual and learner.bandit.decider.needs_context:
        raise InputError(
            f"The policy {settings.policy} chooses by context, but none was given. "
            "Pass a list of numbers, or a dict of numbers and strings."
        )
    if context is not None and not settings.contextual:
        raise InputError(
            f"A context was given, but the policy {settings.policy} would ignore it. Leave it "
            "out, or create an experiment with the policy contextual."
        )
