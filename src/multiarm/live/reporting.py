"""From an experiment's sums and settings to what a verdict is made from."""

import json
import math
from typing import Any

from multiarm.inference import catalogue_report, verdict
from multiarm.inference.evidence import Evidence, Losses, Question
from multiarm.inference.report import Analysis
from multiarm.live.losses import delay_quantile
from multiarm.live.outcomes import MAIN
from multiarm.live.storage.connection import Connection
from multiarm.live.storage.records import Records
from multiarm.live.sums import Sums

SHARES = 0.5, 0.9, 0.99  # of the rewards, whose delays a report shows


def report(connection: Connection, sums: Sums, confidence: float) -> Analysis:
    features = Records(connection, sums.head.key).features() if sums.settings.catalogue else {}
    return analysis(sums, described(sums), features, confidence)


def analysis(
    sums: Sums, about: dict[str, Any], features: dict[int, Any], confidence: float = 0.95
) -> Analysis:
    main = sums.by_metric[MAIN]
    question, losses = (
        Question(confidence=confidence, **about["question"]),
        Losses(**about["losses"]),
    )
    pending = (sums.head.decided - sums.head.summed) // sums.settings.slots
    left_out = {"pending": pending, "missing": int(main.missing.sum())}
    if sums.settings.catalogue:
        cells = {name: each.statistics for name, each in sums.by_metric.items()}
        return catalogue_report.report(
            cells, features, about | {"losses": losses}, left_out, question
        )
    evidence = Evidence(
        arms=about["arms"],
        statistics=main.statistics,
        labels=main.labels,
        left_out=left_out,
        notes=about["notes"],
        losses=losses,
        metrics={name: each.statistics for name, each in sums.by_metric.items() if name != MAIN},
        contextual=about["contextual"],
    )
    return verdict.report(evidence, question)


def described(sums: Sums) -> dict[str, Any]:
    """All that the verdict needs beside the decisions. An export carries it too."""
    settings, lost, arms = sums.settings, sums.losses, len(sums.settings.arms)
    asked = "goal", "bounds", "cap", "control", "margin", "metrics"
    by_arm = zip(settings.arms, settings.arm_status, strict=True)
    question = {name: getattr(settings, name) for name in asked}
    question["among"] = [arm for arm, status in by_arm if status != "retired"]
    question["analyses"] = len(settings.analyses) + 1
    losses: dict[str, Any] = lost.by_arm(MAIN, arms)
    losses["missing"] = sums.by_metric[MAIN].missing.tolist()
    losses["window"] = math.floor(lost.longest) + 1 if lost.longest else None
    if any(lost.delays):
        losses["delays"] = {share: delay_quantile(lost.delays, share) for share in SHARES}
    losses["metrics"] = {name: lost.by_arm(name, arms) for name in settings.metrics}
    notes, progress = [], json.loads(sums.head.progress or "{}")
    if unknown := progress.get("unknown"):
        notes.append(f"Left out {unknown:,} event{'s' * (unknown != 1)} of units with no decision.")
    form = {"slots": settings.slots, "control": settings.controls if settings.holdout else None}
    if settings.slots > 1:
        question["control"] = None  # no arm is compared with it
    return {
        "question": question,
        "arms": settings.arms,
        "contextual": "contexts" in progress if settings.catalogue else settings.contextual,
        "losses": losses,
        "notes": notes,
    } | ({"catalogue": form} if settings.catalogue else {})
