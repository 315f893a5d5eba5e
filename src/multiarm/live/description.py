"""An experiment's settings and status, for programs and for people."""

import copy
from typing import Any

from multiarm.checks import show
from multiarm.display.text import TextTable
from multiarm.live.settings import RULES, Settings
from multiarm.live.traffic import iso_time


def description(name: str, settings: Settings, rows: int) -> dict[str, Any]:
    return {
        "name": name,
        "arms": list(settings.arms),
        "arm_status": dict(zip(settings.places, settings.arm_status, strict=True)),
        **{field: copy.copy(getattr(settings, field)) for field in ("status", "held", *RULES)},
        "barred": [settings.arms[place] for place in settings.barred],
        "created": iso_time(settings.created),
        "decisions": rows // settings.slots,
    }


def summary_table(about: dict[str, Any], most: int) -> TextTable:
    held = "" if about["held"] is None else f" (everyone gets {show(about['held'])})"
    made = f"{about['decisions']:,} decision{'s' * (about['decisions'] != 1)}"
    default, rows = about["default_reward"], [*about["arm_status"].items()]
    silence = "is left out" if default is None else f"counts as {default:g}"
    notes = [
        f"{about['name']} is {about['status']}{held}, with {made}.",
        f"Policy: {about['policy']}. After {about['window']:,g} s, silence {silence}.",
    ]
    if barred := about["barred"]:
        notes.append(f"A further metric bars {show(barred)} from new draws.")
    if len(rows) > most:
        notes.append(f"These are the first {most:,} of {len(rows):,} arms, the retired last.")
        rows.sort(key=lambda row: row[1] == "retired")
    return TextTable(["arm", "status"], rows[:most], notes)
