"""The bodies of requests and answers. They check types; `live` checks what the values mean."""

from dataclasses import fields
from types import GenericAlias
from typing import Annotated, Any, ForwardRef, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from multiarm.inference import gain, report
from multiarm.live.inputs import MAX_ARMS, MAX_TEXT, MAX_WINDOW, NAME
from multiarm.live.pacing import in_turn

MAX_BULK = 10_000

Paced = AfterValidator(in_turn)  # no other thread would run while a long list is checked
Label = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)] | int
Goal = Literal["max", "min"]
Arms = Annotated[list[Label], Field(min_length=1, max_length=MAX_ARMS, fail_fast=True)]
Features = Annotated[dict[str, Any] | list[Any] | None, Paced]
Described = Annotated[dict[str, Features], Field(min_length=1, max_length=MAX_ARMS)]
Shown = Annotated[Label | None, Field(description="Which item of a ranking it is for.")]


class Body(BaseModel):
    # A misspelt field would otherwise pass in silence, and its default with it.
    model_config = ConfigDict(extra="forbid", strict=True)

    def given(self) -> dict[str, Any]:
        """The fields that were sent. `model_dump` would copy them, and hold up other threads."""
        return {name: value for name, value in self if name in self.model_fields_set}


class Changeable(Body):
    """The settings that `update` can change."""

    policy: str | None = Field(None, max_length=500, examples=["thompson"])
    window: float = Field(600, gt=0, le=MAX_WINDOW, description="Seconds to wait for a reward.")
    floor: float | Literal["auto"] = Field("auto", description="Each arm's least probability.")
    cap: float | None = Field(None, description="A larger outcome counts as this.")
    margin: float | None = Field(None, description="A difference too small to matter.")
    retention: float | None = Field(None, description="Seconds until ids and contexts are erased.")


class Settings(Changeable):
    slots: int = Field(1, description="How many arms each decision ranks.")
    default_reward: float | None = Field(0.0, description="What silence counts as.")
    bounds: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    goal: Goal = Field("max", description="With min, lower is better.")
    control: Label | Arms | None = Field(None, description="The arm, or ranking, to compare with.")
    holdout: float = Field(0.0, description="The share of traffic that the policy does not get.")
    metrics: dict[str, Goal] | None = Field(None, description="Further outcomes, by name.")


class NewExperiment(Settings):
    # `live` checks the name, and says in words what is wrong with it.
    name: str = Field(json_schema_extra={"pattern": NAME}, examples=["headline"])
    arms: Arms | Described | int = Field(examples=[["a", "b"]])
    # Never a path: a caller must not make the server read its own files.
    history: dict[str, list[Annotated[str | int | float | bool | None, Paced]]] | None = Field(
        None, description="An old log or counts, as columns such as arm, reward and trials."
    )
    seed: int | None = None
    exist_ok: bool = False


class DecisionRequest(Body):
    unit: Label | None = Field(None, description="A user, who keeps an arm and counts once.")
    id: Label | None = Field(None, description="A retry with this id gets the same decision.")
    among: Arms | None = None
    context: list[Any] | dict[str, Any] | None = None


ANYONE = DecisionRequest.model_validate({})


class RewardRequest(Body):
    id: Label
    reward: float | bool
    arm: Shown = None


class EventRequest(Body):
    unit: Label
    value: float | bool = Field(1, description="Added to the unit's outcome. A refund is negative.")
    id: Label | None = Field(None, description="An event with this id counts once.")
    metric: str | None = Field(None, description="A further metric, in place of the reward.")
    arm: Shown = None


class DecisionRequests(Body):
    decisions: list[Annotated[DecisionRequest, Paced]] = Field(max_length=MAX_BULK, fail_fast=True)


class Bulk(Body):
    partial: bool = Field(False, description="Record what can be, and give each item a status.")


class EventRequests(Bulk):
    events: list[Annotated[EventRequest, Paced]] = Field(max_length=MAX_BULK, fail_fast=True)


class RewardRequests(Bulk):
    rewards: list[Annotated[RewardRequest, Paced]] = Field(max_length=MAX_BULK, fail_fast=True)


class Void(Body):
    id: Label = Field(description="An event's id, or else a decision's.")
    kind: Literal["event", "decision"] | None = Field(None, description="For an id that is both.")


class Forget(Body):
    unit: Label | Annotated[list[Label], Field(max_length=MAX_BULK, fail_fast=True)]


class NewArm(Body):
    arm: Label
    features: Features = None


class NewArms(Body):
    arms: Arms | Described = Field(description="Names, or each name's features.")


class ArmChange(Body):
    arm: Label
    status: Literal["active", "paused", "retired"]


class ExperimentChange(Changeable):
    """Either settings or a status. What is left out stays as it is."""

    status: Literal["running", "paused", "concluded"] | None = None
    arm: Label | None = Field(None, description="What everyone gets. Needed to conclude.")


class Decision(BaseModel):
    id: str
    arm: str | int
    probability: float
    arms: list[str | int] = Field([], description="In a catalogue, one for each slot.")
    probabilities: list[float] = Field([], description="Each one's, for its position.")


class Receipt(BaseModel):
    status: Literal["recorded", "duplicate", "late", "unknown", "refused"]


class Experiment(Settings):
    model_config = ConfigDict(
        extra="allow", strict=False, json_schema_serialization_defaults_required=True
    )

    name: str
    arms: list[str | int]
    arm_status: dict[str, Literal["active", "paused", "retired"]]
    status: Literal["running", "paused", "concluded"]
    held: str | int | None
    policy: str  # one that was given in Python may be of any length
    barred: list[str | int] = Field(description="Arms that a guardrail keeps out of new draws.")
    created: str
    decisions: int


def _as_json(kind: Any, **others: Any) -> Any:
    """A model of a result's `to_dict`, in which a number that cannot be told is null."""
    types: Any = {
        each.name: float | None if each.type is float else each.type for each in fields(kind)
    }
    return create_model(kind.__name__, __doc__=kind.__doc__, __module__=__name__, **types | others)


ArmResult, Gain = _as_json(report.ArmResult), _as_json(gain.Gain)
Analysis = _as_json(
    report.Analysis,
    arms=dict[str, ArmResult],  # type: ignore[valid-type]
    problems=list[create_model("FailedCheck", kind=str, detail=str)],  # type: ignore[misc]
    gain=Gain,
    gain_over_best=Gain | None,
    metrics=GenericAlias(dict, (str, ForwardRef("Analysis"))),
    features=dict[str, dict[str, _as_json(report.LevelResult)]],  # type: ignore[misc]
    bounds=list[float | None],
    delays=dict[str, float],
)
Report = create_model("Report", __base__=Analysis, experiment=Experiment)
Experiments = create_model("Experiments", experiments=list[Experiment])
Decisions = create_model("Decisions", decisions=list[Decision])
Receipts = create_model("Receipts", rewards=list[Receipt])
EventReceipts = create_model("EventReceipts", events=list[Receipt])
Voided = create_model("Voided", voided=int)
Forgotten = create_model("Forgotten", forgotten=int)


class Problem(BaseModel):
    error: str = Field(description="The kind of error, for programs.")
    detail: str = Field(description="Its cause and remedy, for people.")
