"""Features of arms in a table, and the export of a live catalogue."""

import ast
import contextlib
import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from multiarm.checks import Arm, InputError, arm_names, integer_named, show, unknown
from multiarm.features import records
from multiarm.inference import catalogue_report, catalogue_sums
from multiarm.inference.evidence import Question
from multiarm.inference.report import Analysis
from multiarm.logs import exports
from multiarm.logs.log import Log
from multiarm.tables import Table, TableSource

_UNNAMED = re.compile(r"(?i)|index|unnamed: 0|column ?\d+")
_FOOTER = re.compile(r"(?i)(grand )?(total|sum)s?:?|`+")
_STRATUM = re.compile(r"s\d+-of[1-9]\d*(-[0-9a-f]+|-mixed){0,2}(-holdout)?|held-\d+")


def read_features(table: TableSource, arm: str = "arm", **reading: Any) -> dict[Arm, Any]:
    """Each arm's features, from a table with a row for each. A cell may hold a list.

    Args:
        table: A file, a data frame or a dict of columns.
        arm: The column of the arms' names. Every other column is a feature.
        **reading: The options of `Table`, such as `encoding`.

    >>> read_features({"arm": ["a", "b"], "price": [5, 8], "tags": ['["new"]', ""]})
    {'a': {'price': 5.0, 'tags': ['new']}, 'b': {'price': 8.0}}
    """
    found = Table(table, expected=(arm,), **reading)
    names: list[Any] = list(found.texts(arm := found.find(arm)))
    if len({*names}) < len(names) or not all(names):
        raise InputError(
            f"The column {show(arm)} has a blank or a repeated name, but a table of features has "
            "one row for each arm. Correct it."
        )
    columns = found.features([name for name in found.columns if name != arm])
    if len(names) > 1 and _FOOTER.fullmatch(names[-1]):
        raise InputError(
            f"The last row, {show(names[-1])}, looks like a footer, but each row becomes an arm. "
            "Remove it or, if it is an arm, move it up."
        )
    first = found.columns[0]
    if _UNNAMED.fullmatch(first) and np.array_equal(columns.get(first, ()), range(len(names))):
        del columns[first]  # the index that a data frame was saved with
    if not found.given_as_text(arm) and None not in (whole := [*map(integer_named, names)]):
        names = whole
    rows = records(columns) if columns else [{}] * len(names)
    return {
        name: {key: _listed(cell) for key, cell in row.items() if cell not in (None, "")}
        for name, row in zip(names, rows, strict=True)
    }


def _listed(cell: Any) -> Any:
    """A list as JSON, pandas or NumPy writes it."""
    if not isinstance(cell, str):
        return cell
    cell = unicodedata.normalize("NFC", cell)
    if cell.startswith("[") and cell.endswith("]"):
        spaced = cell if "," in cell else re.sub(r"(?<=['\d.])\s+(?=['\d-])", ",", cell)
        for read, text in (json.loads, cell), (ast.literal_eval, spaced):
            with contextlib.suppress(
                ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            ):
                return list(read(text))
    return cell


def features_by_name(given: Any, log: Log, whole: Table) -> dict[str, Any]:
    """From a dict of each arm's features, a table of them, or else a `whole` export."""
    if given is None:
        if not log.settings.catalogue:
            return {}
        rows = whole.where(~whole.matches("features", ""))
        try:
            texts = map(json.loads, rows.texts("features"))
            return dict(zip(log.names(list(rows.texts(log.arm))), texts, strict=True))
        except json.JSONDecodeError:
            raise InputError("The column 'features' is damaged. Export it again.") from None
    is_dict = isinstance(given, Mapping) and not {"arm", log.arm} & {*given}
    if not is_dict:
        given = read_features(given, log.arm if log.arm in Table(given) else "arm")
    return {str(name): features for name, features in given.items()}


def with_features(arms: Any, features: Mapping[str, Any]) -> Any:
    """The arms, as a `Bandit` takes them."""
    if not features:
        return arms
    names = arm_names(arms)
    if not features.keys() & {*map(str, names)}:
        raise InputError(
            f"arm_features describes {show([*features])}, but the arms are {show(names)}. "
            "Give the features of those."
        )
    return {name: features.get(str(name), {}) for name in names}


def exported_report(log: Log, question: Question) -> Analysis:
    """What the live experiment reported."""
    settings, table = log.settings, log.table
    if log.by:
        raise InputError("by cannot split an export of rankings. Leave it out.")
    places = {str(arm): place for place, arm in enumerate(settings.arms)}
    features = {places.get(name, -1): it for name, it in features_by_name(None, log, table).items()}
    pending = exports.left_out(table, log.reward)["pending"]
    waiting = len({*table.where(pending).texts("decision")})
    table = table.where(~pending)
    names = log.names(list(table.texts(log.arm)))
    if strangers := {*names} - places.keys():
        raise unknown("arm", min(strangers), settings.arms)
    arm, slots = np.array([places[name] for name in names], int), settings.slots
    row = table.numbers("decision", 0) * slots + table.numbers("position", 0, slots - 1)
    strata, probability = list(table.texts("stratum")), table.numbers("probability", 1e-300, 1)
    if not all(map(_STRATUM.fullmatch, {*strata})):
        raise InputError("The column 'stratum' is damaged. Export it again.")
    reward = table.readings(log.reward)
    rewards = {"": reward if question.cap is None else np.minimum(reward, question.cap)}
    rewards |= {name: table.numbers(exports.METRIC + name) for name in settings.metrics}
    cells = {
        name: catalogue_sums.added_up(
            catalogue_sums.entries(strata, row.astype(int), slots, arm, values, probability),
            len(places),
        )
        for name, values in rewards.items()
    }
    left_out = {"pending": waiting, "missing": int(np.isnan(reward).sum())}
    return catalogue_report.report(cells, features, vars(settings), left_out, question)
