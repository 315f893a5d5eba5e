"""A database of live experiments."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from multiarm.checks import Arm, InputError, show
from multiarm.display.files import replacing
from multiarm.live import pacing, tending
from multiarm.live.arms import described, has_features
from multiarm.live.caches import Caches
from multiarm.live.description import description
from multiarm.live.errors import Conflict, NotFound, StoreUnavailable
from multiarm.live.experiment import Experiment
from multiarm.live.inputs import checked_name
from multiarm.live.ledger import Clock, Ledger, stored_settings
from multiarm.live.settings import RULES
from multiarm.live.storage.connection import Busy
from multiarm.live.storage.opening import open_repository
from multiarm.live.storage.records import Records
from multiarm.live.tokens import Tokens
from multiarm.live.traffic import iso_time

if TYPE_CHECKING:
    from multiarm.engine.policy import Policy


def connect(address: str | os.PathLike[str] = "experiments.db", *, clock: Clock = None) -> "Store":
    """Open a database of live experiments, and return its `Store`.

    Args:
        address: A SQLite file, which is made if it is new, or a postgresql:// address.
        clock: A function that gives the time in seconds, so that a test can close windows without
            waiting. By default the time is the database's.
    """
    return Store(address, clock)


class _Opened(NamedTuple):
    experiment: Experiment
    caches: Caches


class Store:
    """Experiments by name: `store[name]`, `name in store`, `list(store)`. `connect` makes one."""

    def __init__(self, address: str | os.PathLike[str], clock: Clock) -> None:
        self._repository, self._clock = open_repository(address), clock
        self._opened: dict[str, _Opened] = {}
        self.tokens = Tokens(self._repository)

    def create(
        self,
        name: str,
        arms: int | Iterable[Arm] | Mapping[Arm, Any],
        policy: "Policy | str | None" = None,
        *,
        slots: int = 1,
        window: float = 600,
        default_reward: float | None = 0.0,
        floor: float | str = "auto",
        bounds: tuple[float, float] | None = None,
        seed: int | None = None,
        exist_ok: bool = False,
        goal: str = "max",
        control: Arm | Iterable[Arm] | None = None,
        holdout: float = 0.0,
        margin: float | None = None,
        cap: float | None = None,
        metrics: Mapping[str, str] | None = None,
        history: Any = None,
        retention: float | None = None,
    ) -> Experiment:
        """Start an experiment.

        Args:
            name: Up to 100 letters, digits, dots, dashes and underscores.
            arms: Their names, their number, or a dict of each one's features.
            policy: A policy or its text. The default is `Auto`, or `Contextual` with features.
            slots: How many arms each decision ranks.
            window: For how many seconds after its decision a reward may come.
            default_reward: What a decision with no reward counts as. None leaves it out.
            floor: Each arm's least probability, or "auto" to explore until there is a verdict.
            bounds: The least and the greatest reward. Others are refused.
            seed: Makes the draws repeatable.
            exist_ok: Return the experiment if it already exists with these settings.
            goal: "max", or "min" where lower rewards are better.
            control: The arm that others are compared with. With several slots, a list of arms.
            holdout: The share of decisions that get the control, or else an even split.
            margin: A difference too small to matter, in the reward's units.
            cap: A larger outcome counts as this.
            metrics: The goal of each further thing that is tracked, as in {"refunds": "min"}.
            history: An old log or counts for the policy to start from, as `warm_start` reads them.
            retention: The seconds after which units, ids and contexts are erased.
        """
        from multiarm.live import bandits, learner, rules
        from multiarm.policies.registry import as_policy, or_default

        ledger, arms = self._ledger(name), described(arms)
        policy = as_policy(or_default(policy, has_features(arms)))
        given = {rule: value for rule, value in locals().items() if rule in RULES}
        settings = rules.first_settings(name, arms, policy, seed, ledger.local_time(), given)
        if self._repository.is_serving:
            learner.warm_up(policy, settings.slots > 1, serving=True)
        history = None if history is None else bandits.stored_history(history, settings, arms)
        bandits.new_bandit(arms, policy, settings, history)  # which checks the size and the history
        if self._repository.add_experiment(name, settings.to_json(), arms, history):
            self._opened.pop(name, None)  # another process may have deleted its namesake
        elif not exist_ok:
            raise Conflict(
                f"The experiment {show(name)} already exists. Use that one, or another name."
            )
        else:
            with ledger.locked():
                if bandits.is_its_policy(policy, ledger.settings):  # which may have an older name
                    settings = dataclasses.replace(settings, policy=ledger.settings.policy)
                ledger.settings.check_same(name, settings)
        return self[name] if settings.built_in else self.open(name, policy)

    def _ledger(self, name: str) -> Ledger:
        ledger = Ledger(self._repository, checked_name("experiment", name), self._clock)
        if opened := self._opened.get(name):  # or it would overtake this process's own long job
            ledger.lock = opened.caches.ledger.lock
        return ledger

    def open(self, name: str, policy: "Policy | None" = None) -> Experiment:
        """An existing experiment.

        Args:
            name: Its name.
            policy: A policy of your own, which is not stored and so must be passed again.
        """
        with (ledger := self._ledger(name)).locked():
            if policy is not None:
                from multiarm.live.bandits import is_its_policy  # which loads Numba

                if not is_its_policy(policy, ledger.settings):
                    raise Conflict(
                        f"{show(name)} runs the policy {show(ledger.settings.policy)}, not "
                        f"{show(str(policy))} of the class {type(policy).__name__}. Pass that one."
                    )
        caches = Caches(ledger, policy)
        opened = _Opened(Experiment(caches), caches)
        if policy is not None:
            self._opened[name] = opened
        return self._opened.setdefault(name, opened).experiment  # threads must share its lock

    def __getitem__(self, name: str) -> Experiment:
        opened = self._opened.get(checked_name("experiment", name))
        return opened.experiment if opened else self.open(name)

    def delete(self, name: str) -> None:
        """Remove the experiment `name` and all its decisions, for good."""
        with self._ledger(name).locked() as head:
            self._repository.mark_deleted(head.key)
        self._opened.pop(name, None)
        self._repository.remove_deleted()

    def backup(self, path: str | os.PathLike[str]) -> Path:
        """Copy everything, as it is at one moment, to a SQLite file at `path`. Calls go on."""
        path = Path(path).expanduser()
        self.names()  # so that this database, too, has its log
        if Path(f"{path.resolve()}-wal").exists():
            raise InputError(f"{show(str(path))} is a database in use. Give another path.")
        with replacing(path) as made:
            self._repository.connection.back_up(made)
        return path

    def together(self, calls: Sequence[tuple[str, Callable[[Experiment], Any]]]) -> list[Any]:
        """Calls on several experiments in one commit. None for each that must be made alone,
        since it would have had to wait or has failed."""
        answers, joined = list[Any]([None] * len(calls)), dict[str, _Opened]()
        try:
            with self._repository.connection.shared():
                for name in {name for name, _ in calls}:
                    opened = self._opened.get(name)
                    if opened and opened.caches.ledger.lock.take_if_free():
                        joined[name] = opened
                self._repository.lock_ahead([*joined])
                for place, (name, call) in enumerate(calls):
                    if opened := joined.get(name):
                        try:  # noqa: SIM105, as this runs for every request
                            answers[place] = call(opened.experiment)
                        except Busy:
                            pass
        except Exception as error:
            for _, caches in joined.values():
                caches.drop_learner()
            if isinstance(error, StoreUnavailable):
                raise
            answers = [None] * len(calls)
        finally:
            for _, caches in joined.values():
                caches.ledger.lock.release()
        return answers

    def tended(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile a thread does the catching up, and long jobs give way to visitors."""
        return tending.in_background(
            self._repository, lambda: [each.caches for each in self._opened.copy().values()]
        )

    def overview(self) -> list[dict[str, Any]]:
        """A few facts on every experiment, from one query that waits for no lock."""
        return [
            {
                "name": name,
                "revision": revision,
                "created": iso_time((settings := json.loads(text))["created"]),
                "decisions": rows // settings.get("slots", 1),
                "status": settings.get("status"),
                "held": settings.get("held"),
                "backlog": opened.caches.backlog if (opened := self._opened.get(name)) else 0,
            }
            for name, _, revision, rows, text in self._repository.overview()
        ]

    def names(self) -> list[str]:
        """The experiments' names."""
        return self._repository.names()

    def describe(self) -> list[dict[str, Any]]:
        """Every experiment's settings and status. It waits only for one that is being changed."""
        found, repository = [], self._repository
        for name, key, revision, rows, text in pacing.paced(repository.overview()):
            settings = stored_settings(Records(repository.connection, key), text)
            if repository.is_as_of(key, revision):
                found.append(description(name, settings, rows))
            else:
                with contextlib.suppress(NotFound):  # it was deleted a moment ago
                    found.append(self[name].to_dict())
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __contains__(self, name: object) -> bool:
        return name in self.names()

    def close(self) -> None:
        """Close the database. A `with` block around the store does so at its end."""
        self._repository.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        label = self._repository.connection.label
        return f"Experiments in {label}: {', '.join(self) or 'none yet'}"
