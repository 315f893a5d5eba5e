"""The contexts in a log, and the reward model that uses them."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from multiarm.checks import InputError, show
from multiarm.encoding import as_matrix
from multiarm.features import checked_rows, records
from multiarm.inference.statistics import Floats
from multiarm.logs.log import Rows

if TYPE_CHECKING:  # evaluating plain shares must not wait for Numba
    from multiarm.bandit import Bandit

Features: TypeAlias = Iterable[str] | str | None

COLUMN = "context"  # where a live experiment's export keeps each context, as JSON
OUTLIER = 5  # standard deviations, past which the reward model sees no difference


def read_contexts(rows: Rows, features: Features = None, *, named: bool = True) -> Any:
    """Each row's checked context, from the columns `features` or else from the one of JSON.

    Plain numbers lose their names unless `named`.
    """
    table = rows.table
    listed = [features] if isinstance(features, str) else [] if features is None else list(features)
    if not listed and COLUMN not in table:
        raise InputError(
            "This policy chooses by context, but the log has no column 'context'. Name the columns "
            f"that describe each row with features= (--feature), from {show(table.columns)}."
        )
    names = list(dict.fromkeys(table.find(each) for each in listed or [COLUMN]))
    if leaked := {*names} & {rows.log.arm, rows.log.reward}:
        raise InputError(
            f"{show(min(leaked))} cannot be a feature, since it is not known before the choice. "
            "Leave it out."
        )
    if COLUMN in table and names == [table.find(COLUMN)]:
        texts = table.texts(COLUMN)
        if rows.log.settings.catalogue:  # where a context is optional
            return checked_rows(_parsed(text or "{}") for text in texts)
        if not listed or texts[0].startswith(("[", "{")):
            return checked_rows(map(_parsed, texts))
    columns = table.features(names)
    if not named and all(v.dtype != object and not np.isnan(v).any() for v in columns.values()):
        return np.column_stack([*columns.values()])
    return checked_rows(records(columns))


def contexts_for(bandit: "Bandit", rows: Rows, features: Features) -> Any:
    """The contexts in the form that a bandit takes, or None for one that takes none."""
    if features is not None and not bandit.policy.contextual:
        raise InputError(
            f"Features were given, but {bandit.policy.name} would ignore them. Use the policy "
            "contextual, or leave them out."
        )
    if bandit.policy.contextual and (
        features is not None
        or bandit.decider.needs_context
        or (COLUMN in rows.table and any(rows.table.texts(COLUMN)))
    ):
        return read_contexts(rows, features, named=not isinstance(bandit.decider.context_form, int))
    return None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(
            f"The column 'context' holds {show(text)}, but each cell must be a JSON list or "
            "object. To use plain columns, name them with features= (--feature)."
        ) from None


def predict_by_context(
    rows: Rows, contexts: Any, shares: Floats | None, folds: int
) -> tuple[Floats, Floats]:
    """As `predict_rewards`, by a ridge fit that all arms share and one more for each arm."""
    x = as_matrix(contexts)
    x = x - x.mean(axis=0)
    x /= np.where((spread := x.std(axis=0)) > 0, spread, 1)
    x = np.c_[np.ones(len(x)), x.clip(-OUTLIER, OUTLIER, out=x)]
    own, expected = np.zeros((2, len(x)))
    for fold in range(min(folds, len(x)) if len(x) > 1 else 0):
        tested, taught = slice(fold, None, folds), np.flatnonzero(np.arange(len(x)) % folds != fold)
        rewards, arms = rows.reward[taught], rows.arm[taught]
        common = _ridge(x[taught], rewards - rewards.mean())
        common[0] += rewards.mean()
        weights = np.tile(common, (len(rows.names), 1))
        if shares is not None:  # or else only a prediction that ignores the arm can be averaged
            groups = np.split(taught[np.argsort(arms)], np.bincount(arms).cumsum()[:-1])
            for arm, group in enumerate(groups):
                weights[arm] += _ridge(x[group], rows.reward[group] - x[group] @ common)
        own[tested] = np.einsum("rf,rf->r", x[tested], weights[rows.arm[tested]])
        if shares is None:
            expected[tested] = own[tested]
        else:
            mixed = (shares if shares.ndim == 1 else shares[tested]) @ weights
            expected[tested] = (x[tested] * mixed).sum(axis=1)
    return own, expected


def _ridge(x: Floats, y: Floats) -> Floats:
    """The weights, at the penalty that generalised cross-validation favours."""
    if len(y) < 3:
        return np.zeros(x.shape[1])
    wide = len(y) < x.shape[1]  # then the smaller of the two Gram matrices is that of the rows
    sizes, axes = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    sizes, axes = sizes[sizes > 1e-9], axes[:, sizes > 1e-9]
    axes = x.T @ axes / np.sqrt(sizes) if wide else axes
    along = axes.T @ (x.T @ y)
    kept = 1 / (sizes + np.logspace(0, 8, 17)[:, None])
    errors = y @ y - (kept * (2 - kept * sizes)) @ along**2
    best = np.argmin(errors / np.maximum(len(y) - 1.4 * (kept @ sizes), 1e-9) ** 2)
    return axes @ (kept[best] * along)
