"""What a log's columns are, going by their usual names and the first rows."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from multiarm.checks import InputError, show
from multiarm.inference.homogeneity import same_split
from multiarm.inference.statistics import ratio
from multiarm.logs.arrays import by_part, merged, numbered
from multiarm.tables import MISSING, Table

MANY_ROWS = 50  # of counts for each arm, from which they may be users'
MOST_COLUMNS = 100  # that are looked at beside those in use
_PEOPLE = (
    "user|visitor|customer|client|member|player|subject|participant|patient|student|person|buyer|"
    "shopper|respondent|employee|reader|learner|guest|donor|usr|cust"
)
_KEYS = "id|key|hash|ref|pk|token|code|no|number"
# Each is a list of patterns, the likeliest first, for a name without its case, spaces and signs.
_UNITS = (
    rf".*({_PEOPLE}|unit)(pseudo)?(uu)?id(hash(ed)?)?",
    rf"({_PEOPLE}|unit)(key|hash|name|no|number)?|uid|email(hash|address)?",
    r"(account|anonymous|distinct|cookie|device|browser|subscriber|recipient|contact)id|cookie",
    rf".*({_PEOPLE})({_KEYS})(str|string|int)?|(id|hashed|anon)({_PEOPLE})|(profile|install)id|login",
    r"sessionid|uuid|guid|id",
)
_PROBABILITIES = (
    "probability",
    r"(action|arm|assignment|selection|logging|logged)?(propensity(score)?|pscore|prob(ability)?)",
    r"p|pi|chance",
)
_TIMES = (
    r"(event|decision|exposure|assignment|visit|first)?(timestamp|datetime|time|ts)(utc|ms)?",
    r"(created|assigned|exposed|sent)(at|on)?|(event|exposure|visit|report)?(date|day)|ds|dt|datum",
    r"(time|days?)sincestart|(day|week)(number|index|no)|week|month|period|phase|batch|wave",
    r"round|step|t",
)
# Any other column of dates will do, unless an arm can change them or they come before the test.
_OTHER_TIME = (
    r"(?!.*(birth|dob|sign|regist|join|since|last|end|updat|modif|expir|churn|cancel|conver|"
    r"purchas|order|paid|click|open)).*(date|day|time|hour|when|at|on|ts)(utc|local)?"
)
# Of rows or of units. An arm can change an "item_id" or an "amount_paid", so those will not do.
_SERIAL = (
    rf"(.*({_PEOPLE}|unit|account|session|visit|event|request|decision|impression|exposure|"
    r"assignment|observation|trial|order|transaction|record|entry|row|log|serial|sequence))?"
    r"(id|key|pk|no|number|index|seq|sequence)|uid|row|unnamed0"
)
_TRIALS = (
    r"trials|denominator|samplesize",
    r"impressions?|exposures?|sent|sends|delivered",
    rf"({_PEOPLE}|recipient|observation|sample)s|({_PEOPLE})count|exposed|assigned|n|traffic",
    r"count|freq(uency)?|(page)?views|visits|sessions|clicks|opens|attempts|plays|pulls|total|size",
)
_SURE, _LIKELY, _OF_PEOPLE = range(3)  # the first ranks in these lists
# What is settled before an arm is shown.
_SEGMENTS = (
    r"(user|customer|visitor|traffic|utm|geo)?(segment|device|platform|browser|os|country|region|"
    r"market|city|locale|language|source|channel|medium|campaign|gender|sex|age|cohort|store|site|"
    r"mobile|ismobile|isnew|returning|isreturning)(type|group|category|code|name|id|band|family)?",
    r"(user|customer|visitor)type|operatingsystem",
)
_MEASURES = (
    r".*(page|url|path|screen|event|status|outcome|price|amount|revenue|sales|cost|spend|profit|"
    r"rate|ctr|cvr|clicks|orders|purchases|conversions|total|sum|std|stddev)(name|type|usd|eur)?"
)
_AFFIXES = r"(n|num|number|numberof|noof|total|unique|daily|cum|cumulative)?({})(count|total)?"


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _usual(table: Table, patterns: Sequence[str], used: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Columns with a usual name, each with the rank of its pattern."""
    names = {name: _squeezed(name) for name in table.columns if name not in used}
    for rank, pattern in enumerate(patterns):
        for name, squeezed in names.items():
            if re.fullmatch(pattern, squeezed) and _is_readable(table, name):
                yield rank, name


def _is_readable(sample: Table, name: str) -> bool:
    """An unused column may hold lists, or share its name."""
    try:
        sample.identity(name)
    except InputError:
        return False
    return True


def other_columns(sample: Table, used: Sequence[str]) -> list[str]:
    names = [name for name in sample.columns if name not in used]
    return [name for name in names[:MOST_COLUMNS] if _is_readable(sample, name)]


def is_measure(name: str) -> bool:
    """Whether a column is named for something that follows the arm or the reward."""
    return bool(re.fullmatch(_MEASURES, _squeezed(name)))


def _numbers(sample: Table, name: str) -> np.ndarray:
    """With 0 for a cell that is no finite number."""
    return np.nan_to_num(sample.readings(name), posinf=0, neginf=0)


def _as_counts(sample: Table, name: str) -> np.ndarray:
    """With 1,234 as thousands, so that such a column is found, and then refused as ambiguous."""
    values = _numbers(sample, name)
    if _are_counts(values) and not np.isnan(sample.readings(name)).any():
        return values
    texts = sample.texts(name)
    for row in np.flatnonzero(sample.matches(name, r"[1-9]\d{0,2}[.,]\d{3}")):
        values[row] = int(re.sub("[.,]", "", texts[row]))
    return values


def probability(sample: Table, arm: str, used: Sequence[str]) -> str:
    for rank, name in _usual(sample, _PROBABILITIES, used):
        values = sample.readings(name)
        in_range = ((values > 0) & (values <= 1)).sum() > len(values) / 2
        if (
            rank == _SURE
            or (rank == _LIKELY and in_range)
            or _are_propensities(sample, arm, values)
        ):
            return name
        if rank == _LIKELY and _are_propensities(sample, arm, values / 100):
            raise InputError(
                f"{show(name)} holds values such as {values[0]:g}, which look like percentages, "
                "but a probability is at most 1. Divide them by 100, or say probability=False."
            )
    return ""


def _are_propensities(sample: Table, arm: str, values: np.ndarray) -> bool:
    """Weighted by the inverse of their own probabilities, each arm's rows stand for all rows."""
    if not (len(values) > 2 * MANY_ROWS and ((values > 0) & (values <= 1)).all()):
        return False
    weights = np.bincount(numbered(sample.identity(arm)), 1 / values)
    return bool(np.allclose(weights, len(values), rtol=0.2))


def unit(sample: Table, arm: str, used: Sequence[str]) -> str:
    for rank, name in _usual(sample, _UNITS, used):
        if rank == _SURE:
            return name
        # A bare "user" may say "new" or "returning", and a "device_id" may be 1 for phones.
        ids = numbered(sample.identity(name, anonymous=False))
        kinds = ids.max(initial=0) + 1
        if kinds > 12 or (kinds > 4 and numbered(ids, sample.identity(arm)).max() < kinds):
            return name
    return ""


def segments(sample: Table, used: Sequence[str]) -> list[str]:
    return [name for _, name in _usual(sample, _SEGMENTS, used)]


def time(sample: Table, used: Sequence[str]) -> str:
    for rank, name in _usual(sample, _TIMES, used):
        seconds = sample.time(name)
        empty = sample.matches(name, MISSING) if seconds is None else seconds == 0
        if empty.sum() > max(3, len(empty) / 3):
            continue  # such as the day of a purchase, which only buyers have
        if seconds is not None:
            return name
        values = sample.readings(name)
        if np.isfinite(values).sum() <= len(values) / 2:
            if rank and len(set(sample.texts(name))) <= max(60, len(values) / 10):
                return name
        elif re.fullmatch("|".join(_TRIALS), _squeezed(name)) and np.nanmedian(values) <= 1e8:
            continue  # how many were "sent" or "exposed", and not when
        # A "time" that is no clock may be the time spent, which an arm can change.
        elif (rank and _squeezed(name) != "t") or np.nanmedian(values) > 1e8 or is_sorted(values):
            return name
    for _, name in _usual(sample, [_OTHER_TIME], used):
        if not sample.matches(name, MISSING).any() and sample.time(name) is not None:
            return name
    return ""


def serial(sample: Table, arm: str, used: Sequence[str]) -> str:
    """A column of ids along which the split moves. They give back the order of shuffled rows."""
    for _, name in _usual(sample, [_SERIAL], used):
        ids = sample.readings(name)
        first = np.unique(ids, return_index=True)[1]  # a user's rows count once
        if len(first) > len(ids) / 10 + 100 and np.isfinite(ids).all() and not is_sorted(ids):
            arms = numbered(sample.identity(arm, anonymous=False))[first]
            count = by_part(merged(np.arange(len(first)), 10), arms, None)[0]
            # Ids that were given out arm by arm say nothing of time.
            if same_split(count).is_large and ((count > 0).sum(1) > 1).mean() > 0.5:
                return name
    return ""


def is_dated(sample: Table, name: str) -> bool:
    """Whether a column holds dates or numbers, which have an order that words lack."""
    if sample.time(name) is not None:
        return True
    return bool(np.isfinite(values := sample.readings(name)).sum() > len(values) / 2)


def is_sorted(values: np.ndarray) -> bool:
    """Up or down, but for a few fresh starts."""
    steps = np.diff(values)
    return bool(
        min((steps > 0).sum(), (steps < 0).sum()) <= len(values) / 8 - 0.5 or len(values) < 4
    )


def trials(sample: Table, arm: str, reward: str, units: str, used: Sequence[str]) -> str:
    """The column that the rewards are out of, if rows are counts."""
    rewards = _numbers(sample, reward)
    is_binary, is_whole = set(np.unique(rewards)) <= {0, 1}, _are_counts(rewards)
    for rank, name in _usual(sample, [_AFFIXES.format(each) for each in _TRIALS], used):
        out_of = _as_counts(sample, name)
        if rank == _SURE and out_of.any():
            return name
        if not _could_be_trials(out_of):
            continue
        if not units and are_outcomes(sample, arm, reward, name, used):
            return name
        if is_binary and _doubles_expected(rewards, out_of) > 10:
            continue  # counts out of so many would not stop at 1, so each row is one user's
        plausible = is_whole and not is_binary and rewards.sum() <= out_of.sum()
        many = not units and np.median(out_of) >= 10
        if rank == _LIKELY and (plausible or not units):
            return name
        if many and (rank == _OF_PEOPLE or plausible):
            return name
    if is_whole and len(rewards) > 3 and rewards.mean() >= 2 and rewards.std() and not units:
        for name in other_columns(sample, used):
            out_of = _numbers(sample, name)
            above = (out_of >= np.maximum(rewards, 10)).all() and out_of.std()
            if above and _could_be_trials(out_of) and np.corrcoef(out_of, rewards)[0, 1] > 0.7:
                raise InputError(
                    f"{show(reward)} looks like a count out of {show(name)}. If it is, say "
                    f"trials={show(name)} (--trials); if each row is one reward, say trials=False."
                )
    return ""


def _doubles_expected(rewards: np.ndarray, trials: np.ndarray) -> float:
    """How many rows would have several successes, at the rate of these."""
    rate, trials = min(rewards.sum() / trials.sum(), 0.999), np.maximum(trials, 1)
    return float((1 - (1 - rate) ** (trials - 1) * (1 + (trials - 1) * rate)).sum())


def rows_are_units(sample: Table, arm: str, reward: str, count: str, time: str) -> bool:
    """Whether each row of counts is one user's, and not one arm's part of a day or a segment."""
    if len(sample.position()) < 2 * MANY_ROWS:
        return False
    arms = numbered(sample.identity(arm))
    hits, trials = (_numbers(sample, name) for name in (reward, count))
    rows = np.bincount(arms)
    sizes = np.bincount(arms, trials) / rows
    if np.median(rows) < MANY_ROWS or not 0 < sizes.max() <= 1.5 * sizes.min():
        return False
    labels = [
        sample.identity(name, anonymous=False)
        for name in other_columns(sample, [arm, reward, count])
        if name == time or np.isnan(sample.readings(name)).mean() >= 0.5  # "no" may be Norway
    ]
    labels = [label for label in labels if len(np.unique(label)) <= 0.75 * len(arms)]
    parts = numbered(0 * arms, *labels)
    cells = numbered(parts, arms).max() + 1
    if cells > len(arms) / 2 and cells > 1.5 * (parts.max() + 1):
        return False  # the arms share days or segments, and have about one row in each
    if np.ptp(rows) or len(rows) == 1:
        return True
    # Equally long series may be undated days, which rise and fall together or by luck alone.
    first, second = np.argsort(arms, kind="stable").reshape(len(rows), -1)[:2]
    rates = ratio(hits, trials)
    for series in (rates, trials):
        one, other = (series[part] - series[part].mean() for part in (first, second))
        if one @ other > 0.4 * np.sqrt((one @ one) * (other @ other)):
            return False
    rate = ratio(np.bincount(arms, hits), np.bincount(arms, trials))[arms]
    spread = ratio((hits - rate * trials) ** 2, trials * rate * (1 - rate)).mean()
    return bool(spread > 1.5 or trials.var() > 1.5 * trials.mean())


def _are_counts(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values % 1 == 0)).all())


def _could_be_trials(values: np.ndarray) -> bool:
    """Not a flag, a clock or the row's number."""
    counts_rows = (np.diff(values) == 1).sum() > max(2, 0.7 * len(values))
    return (
        _are_counts(values)
        and values.max(initial=0) > 1
        and np.median(values) < 1e9
        and not counts_rows
    )


def are_outcomes(sample: Table, arm: str, reward: str, count: str, keys: Sequence[str]) -> bool:
    """Whether there is a row for each outcome: every arm lists the same few rewards, once each."""
    rewards, counts = sample.readings(reward), sample.readings(count)
    outcomes, outcome = np.unique(rewards, return_inverse=True)
    if not 2 <= len(outcomes) <= 0.75 * len(outcome):
        return False
    # Counts of successes can repeat too, unless they are those of a scale such as 1 to 5.
    could_count = _are_counts(rewards) and (rewards <= counts).all() and outcomes[0] > 0
    if could_count and (outcomes[-1] > 10 or len(outcomes) < 3 or not np.ptp(counts)):
        return False
    # Arms may be split by all other columns, or some may hold figures such as percentages.
    others = other_columns(sample, [reward, count])
    known = [name for name in others if name in keys]
    labels = [name for name in others if name in keys or np.isnan(sample.readings(name)).all()]
    for columns in (known, labels, others):
        parts = numbered(*(sample.identity(name, anonymous=False) for name in [arm, *columns]))
        once = len(np.unique(parts * len(outcomes) + outcome)) == len(outcome)
        if once and len(outcome) >= 0.7 * (parts.max() + 1) * len(outcomes):
            return True
    return False
