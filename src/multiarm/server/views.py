"""What the dashboard shows, from the report. The page itself works out no statistics."""

import json
from collections import Counter
from typing import Any

from multiarm.inference.catalogue_report import MAX_COMPARED
from multiarm.inference.gain import Gain
from multiarm.inference.report import Analysis, strict
from multiarm.live.experiment import Experiment

CHARTED = 12  # arms
CHANGES = 50  # the latest, each with a few of its arms
Point = tuple[int, str, dict[str, Any], dict[str, list[float]]]


def standing(report: Analysis, about: dict[str, Any]) -> dict[str, Any]:
    """The state of play: only what the report claims, under one word for its kind."""
    counted = sum(arm.count for arm in report.arms.values())
    # The report on a ranking compares the policy with something, and no arm with another.
    is_ranking = about["slots"] > 1 or len(report.arms) > MAX_COMPARED
    on_policy = report.gain if is_ranking else report.gain_over_best
    kinds = {
        "new": not about["decisions"],
        "check": report.problems,
        "pending": not counted,
        "winner": report.winner is not None,
        "good_enough": report.good_enough is not None,
        f"policy_{_direction(on_policy, report.goal)}": on_policy,
        "open": True,
    }
    arm = report.leader
    return {
        "kind": next(kind for kind, holds in kinds.items() if holds),
        "arm": None if arm is None else str(arm),
        "verdict": report.verdict,
        "counted": counted,
        "is_ranking": is_ranking,
    }


def _direction(gain: Gain | None, goal: str) -> str:
    if gain is None or not (gain.low > 0 or gain.high < 0):
        return "unclear"
    return "better" if (gain.low > 0) == (goal == "max") else "worse"


def view(test: Experiment) -> bytes:
    """Arms are a list, since an object would lose their order and mistake some names."""
    about, activity, report = test.to_dict(), test.activity(), test.report()
    names, status, said = about.pop("arms"), about.pop("arm_status"), report.to_dict()
    results, metrics = said.pop("arms"), said.pop("metrics")
    for name in "gain", "gain_over_best":
        if said[name]:
            said[name]["direction"] = _direction(getattr(report, name), report.goal)
    said["features"] = [
        {"key": key, "levels": [{"name": name, **level} for name, level in levels.items()]}
        for key, levels in said["features"].items()
    ]
    shown = _charted(report)
    said["metrics"] = [
        {
            **{field: it[field] for field in ("verdict", "goal", "bounds", "problems")},
            "name": name,
            "arms": [{"name": arm, **it["arms"][arm]} for arm in shown if arm in it["arms"]],
        }
        for name, it in metrics.items()
    ]
    control = about["control"] if isinstance(about["control"], list) else [about["control"]]
    about["controls"] = [str(arm) for arm in control if arm is not None]
    about["control"] = about["controls"][0] if len(about["controls"]) == 1 else None
    about["held"] = None if about["held"] is None else str(about["held"])
    head = {
        "experiment": about | {"contextual": test.takes_context},
        "standing": standing(report, about),
        "report": said,
        "activity": activity,
        "seconds_to_verdict": _seconds_to_verdict(report, activity["per_second"], about),
        "charted": shown,
    }
    arms = (
        {key: it for key, it in results.get(str(name), {}).items() if it is not None}
        | {"name": str(name), "status": status[str(name)], "numbered": isinstance(name, int)}
        for name in names
    )
    # One by one, since no other thread can run during a call of `dumps`.
    return f'{json.dumps(head)[:-1]}, "arms": [{",".join(map(json.dumps, arms))}]}}'.encode()


def _seconds_to_verdict(report: Analysis, pace: float | None, about: Any) -> float | None:
    """Decisions that are still to be made must also wait for their window."""
    if not (report.more_rows and pace and about["status"] == "running"):
        return None
    pending, window = report.left_out["pending"], about["window"]
    if report.more_rows <= pending:
        return float(window * report.more_rows / pending)
    return float((report.more_rows - pending) / pace + window)


def _charted(report: Analysis) -> list[str]:
    """The leader, the control and the most shown arms, in the experiment's order."""
    named = report.leader, report.control
    first = sorted(report.arms.items(), key=lambda it: (it[0] not in named, -it[1].count))
    chosen = {name for name, _ in first[:CHARTED]}
    return [str(name) for name in report.arms if name in chosen]


def history(test: Experiment, notes: dict[Any, list[Point]]) -> bytes:
    """`notes` keeps past estimates between calls, for as long as rewards count in the same way."""
    about, changes = test.to_dict(), test.changes(CHANGES)
    recounts = [it["time"] for it in changes if it.keys() & {"voided", "clock_set_back"}]
    if (way := (about["created"], about["window"], about["cap"], *recounts)) not in notes:
        notes.clear()
    points = notes.setdefault(way, [])
    for decisions, time, then in test.timeline(points[-1][0] if points else 0):
        arms = {name: then.arms[name] for name in _charted(then)}
        figures = {name: [it.estimate, it.low, it.high] for name, it in arms.items() if it.count}
        points.append((decisions, time, strict(vars(then.gain)), figures))
    for change in changes:
        if statuses := change.pop("arm_status", None):
            change["arms"] = [
                {"status": status, "count": count, "first": _first_with(statuses, status)}
                for status, count in Counter(statuses.values()).items()
            ]
    found = {
        "estimates": [
            {
                "decisions": decisions,
                "time": time,
                "gain": gain,
                "arms": [
                    strict({"name": name, "estimate": estimate, "low": low, "high": high})
                    for name, (estimate, low, high) in figures.items()
                ],
            }
            for decisions, time, gain, figures in points
        ],
        "traffic": [
            it | {"shares": Counter(it["shares"]).most_common(4 * CHARTED)} for it in test.traffic()
        ],
        "audiences": test.audiences() if test.takes_context else [],
        "changes": changes,
    }
    return json.dumps(found).encode()


def _first_with(statuses: dict[str, str], status: str) -> str:
    return next(arm for arm, its in statuses.items() if its == status)
