"""The routes. Each turns a request into one call on the store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse, Response, StreamingResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from multiarm.checks import InputError
from multiarm.live.decisions import DecisionRequest, decision_request
from multiarm.live.errors import StoreUnavailable, UnknownDecision
from multiarm.live.experiment import Experiment
from multiarm.live.pacing import drained
from multiarm.live.rewards import each_status, event_request, reward_request
from multiarm.live.store import Store
from multiarm.server import bodies, dashboard, limits, models, ofrep
from multiarm.server.auth import PUBLIC, Gate
from multiarm.server.batching import Batcher
from multiarm.server.errors import HANDLED, answer, listing, on_error
from multiarm.server.metrics import StoreMetrics, measuring, reward_counter
from multiarm.server.shortcut import Endpoints, shortcut

ONE = "/v1/experiments/{name}"


def create_app(store: Store, admin_token: str | None = None) -> FastAPI:
    """The ASGI application. `admin_token` takes the place of any stored administrator's token."""

    @asynccontextmanager
    async def tended(_: FastAPI) -> AsyncIterator[None]:
        with store.tended():
            yield

    error = {"model": models.Problem, "description": "Refused, with the cause."}
    app = FastAPI(
        title="multiarm",
        version=version("multiarm"),
        docs_url=None,  # these two pages load scripts from other sites
        redoc_url=None,
        lifespan=tended,
        redirect_slashes=False,
        responses={"4XX": error, 503: {**error, "description": "The database is down. Retry."}},
        exception_handlers=dict.fromkeys(HANDLED, on_error),
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class, metrics = bodies.Route, CollectorRegistry()
    single = _traffic_routes(app.router, store, metrics)
    _management_routes(app.router, store)
    _operation_routes(app.router, store, metrics)
    dashboard.add_routes(app.router, store)
    app.add_middleware(limits.taking_turns)  # the last one added sees a request first
    app.add_middleware(shortcut, endpoints=single)
    app.add_middleware(Gate, tokens=store.tokens, admin_token=admin_token)
    app.add_middleware(measuring, registry=metrics)

    description = app.openapi()  # kept by FastAPI, so these additions last
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, methods in description["paths"].items():
        for operation in methods.values():
            operation["security"] = [] if path in PUBLIC else [{"token": []}]
    return app


def _as_request(body: models.DecisionRequest) -> DecisionRequest:
    return decision_request(body.unit, body.id, body.among, body.context)


def _traffic_routes(router: APIRouter, store: Store, metrics: CollectorRegistry) -> Endpoints:
    """It gives those that a visitor waits for."""
    batcher, counted = Batcher(store), reward_counter(metrics)
    ofrep.add_route(router, batcher)

    async def receipt(method: Any, name: str, request: Any) -> Response:
        try:
            (status,) = counted(name, [await batcher.submit(method, name, request)])
        except UnknownDecision:
            counted(name, ["unknown"])
            raise
        return answer({"status": status})

    @router.post(f"{ONE}/decisions", response_model=models.Decision)
    async def decide(name: str, body: models.DecisionRequest = models.ANYONE) -> Response:
        """Draw an arm. The decision is on disk before it is answered."""
        made = await batcher.submit(Experiment.decide_each, name, _as_request(body))
        return answer(made.to_dict())

    @router.post(f"{ONE}/rewards", response_model=models.Receipt)
    async def reward(name: str, body: models.RewardRequest) -> Response:
        """Report a decision's outcome. The first reward stands."""
        given = reward_request(body.id, body.reward, body.arm)
        return await receipt(Experiment.reward_each, name, given)

    @router.post(f"{ONE}/track", response_model=models.Receipt)
    async def track(name: str, body: models.EventRequest) -> Response:
        """Add to a unit's outcome, once for each id."""
        given = event_request(body.unit, body.value, body.id, body.metric, body.arm)
        return await receipt(Experiment.track_each, name, given)

    @router.post(f"{ONE}/decisions/bulk", response_model=models.Decisions)
    def decide_many(name: str, body: models.DecisionRequests) -> Response:
        """Many decisions, in order. If any is refused, none is made."""
        made = store[name].decide_each([*map(_as_request, drained(body.decisions))])
        return listing("decisions", (each.to_dict() for each in made))

    @router.post(f"{ONE}/rewards/bulk", response_model=models.Receipts)
    def reward_many(name: str, body: models.RewardRequests) -> Response:
        """Many rewards, in order. If any is refused, none is recorded, unless `partial`."""
        given = ((each.id, each.reward, each.arm) for each in drained(body.rewards))
        statuses = each_status(store[name].reward_each, reward_request, given, body.partial)
        return listing("rewards", ({"status": status} for status in counted(name, statuses)))

    @router.post(f"{ONE}/track/bulk", response_model=models.EventReceipts)
    def track_many(name: str, body: models.EventRequests) -> Response:
        """Many events, in order. If any is refused, none is recorded, unless `partial`."""
        given = ((it.unit, it.value, it.id, it.metric, it.arm) for it in drained(body.events))
        statuses = each_status(store[name].track_each, event_request, given, body.partial)
        return listing("events", ({"status": status} for status in counted(name, statuses)))

    return {"decisions": decide, "rewards": reward, "track": track}


def _management_routes(router: APIRouter, store: Store) -> None:
    @router.post("/v1/experiments", status_code=201, response_model=models.Experiment)
    def create_experiment(body: models.NewExperiment) -> Any:
        test = store.create(**body.given())
        test.decide_many(0)  # loads the policy, so that the first visitor does not wait for it
        return test.to_dict()

    @router.get("/v1/experiments", response_model=models.Experiments)
    def list_experiments() -> Any:
        return {"experiments": store.describe()}

    @router.get(ONE, response_model=models.Report)
    def report(name: str, confidence: float = 0.95) -> Response:
        """The report and verdict, with the settings under `experiment`."""
        test = store[name]
        return answer({**test.report(confidence).to_dict(), "experiment": test.to_dict()})

    @router.patch(ONE, response_model=models.Experiment)
    def change_experiment(name: str, body: models.ExperimentChange) -> Any:
        """Update settings; or pause, resume or conclude."""
        test, settings = store[name], body.given()
        status, arm = settings.pop("status", None), settings.pop("arm", None)
        if (status is not None or arm is not None) == bool(settings):
            raise InputError("A change has either settings or a status. Send one of them.")
        if settings:
            test.update(**settings)
        elif status == "paused":
            test.pause(arm)
        elif status == "concluded" and arm is not None:
            test.conclude(arm)
        elif status == "running" and arm is None:
            test.resume()
        else:
            raise InputError("Concluding needs an arm, and resuming takes none. Correct the body.")
        return test.to_dict()

    @router.post(f"{ONE}/void", response_model=models.Voided)
    def void(name: str, body: models.Void) -> Any:
        """Take back an event, or a decision's reward and events, and say how many that was."""
        return {"voided": store[name].void(body.id, body.kind)}

    @router.post(f"{ONE}/forget", response_model=models.Forgotten)
    def forget(name: str, body: models.Forget) -> Any:
        """Erase a unit's id and contexts, and count its decisions. Its outcomes stay."""
        units = body.unit if isinstance(body.unit, list) else [body.unit]
        return {"forgotten": store[name].forget(*units)}

    @router.delete(ONE, status_code=204)
    def delete_experiment(name: str) -> None:
        store.delete(name)

    @router.post(f"{ONE}/arms", status_code=201, response_model=models.Experiment)
    def add_arm(name: str, body: models.NewArm) -> Any:
        store[name].add_arm(body.arm, body.features)
        return store[name].to_dict()

    @router.put(f"{ONE}/arms", response_model=models.Experiment)
    def set_arms(name: str, body: models.NewArms) -> Any:
        """Add the new arms, update features, and retire all other arms."""
        store[name].set_arms(body.arms)
        return store[name].to_dict()

    @router.patch(f"{ONE}/arms", response_model=models.Experiment)
    def change_arm(name: str, body: models.ArmChange) -> Any:
        """Pause, resume or retire an arm."""
        test = store[name]
        changes = {"active": test.resume_arm, "paused": test.pause_arm, "retired": test.retire_arm}
        changes[body.status](body.arm)
        return test.to_dict()

    @router.get(f"{ONE}/traffic")
    def traffic(name: str) -> dict[str, Any]:
        """Each arm's share of the decisions over time."""
        return {"stretches": store[name].traffic()}

    csv: Any = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}

    @router.get(f"{ONE}/export", response_class=StreamingResponse, responses=csv)
    def export(name: str) -> Response:
        """Every decision, as CSV."""
        chunks = store[name].export_chunks()
        saving = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return StreamingResponse(chunks, media_type="text/csv", headers=saving)


def _operation_routes(router: APIRouter, store: Store, metrics: CollectorRegistry) -> None:
    database, overview = limits.Probe(store.tokens.roles), limits.Probe(store.overview)
    metrics.register(stored := StoreMetrics())

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        """Whether the database answers within a second."""
        if await database.result(limits.HEALTH_SECONDS) is None:
            raise StoreUnavailable("The database does not answer.")  # and no more: this is open
        return {"status": "ok"}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        stored.overview = await overview.result(limits.HEALTH_SECONDS)
        text = await asyncio.to_thread(generate_latest, metrics)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
