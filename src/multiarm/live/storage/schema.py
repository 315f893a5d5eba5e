"""The tables of the current format. To change them, raise VERSION and add a step to `migrations`.

Decisions, events, arms and their changes are what happened. Observations and caches follow
from them. Words in braces are those that the engines spell differently.
"""

VERSION = 2

TABLES = {
    "multiarm_version": "(version_num {text} PRIMARY KEY)",
    "tokens": "(name {text} PRIMARY KEY, role {text} NOT NULL, hash {text} NOT NULL) {clustered}",
    # Its row is the experiment's lock, and stays small because it is rewritten often. On SQLite,
    # `decided` and `clock` may lag behind the last decision, which then tells them.
    "experiments": """(
        experiment {serial}, name {text} NOT NULL UNIQUE, revision bigint NOT NULL,
        decided bigint NOT NULL, observed bigint NOT NULL, learned bigint NOT NULL,
        summed bigint NOT NULL, saved bigint NOT NULL, clock {float} NOT NULL,
        progress text NOT NULL DEFAULT '', staged bigint)""",
    # Writes that `staging` has yet to make, as SQL. A migration must settle them first.
    "staged": """(
        experiment integer, number bigint, writes text NOT NULL,
        PRIMARY KEY (experiment, number))""",
    "settings": "(experiment integer PRIMARY KEY, settings text NOT NULL)",
    # Names and the latest features are JSON.
    "arms": """(
        experiment integer, arm integer, name text NOT NULL, status text NOT NULL, features text,
        PRIMARY KEY (experiment, arm))""",
    # What the policy was told of its arms, and when. The one numbered 0 has the first features.
    "arm_changes": """(
        experiment integer, sequence bigint, decided bigint NOT NULL, learned bigint NOT NULL,
        change text NOT NULL, PRIMARY KEY (experiment, sequence))""",
    # Each change of settings or status, as JSON, and its place in the history.
    "changes": """(
        experiment integer, sequence bigint, time {float} NOT NULL, decided bigint NOT NULL,
        learned bigint NOT NULL, change text NOT NULL, PRIMARY KEY (experiment, sequence))""",
    # `learned` counts the observations before it. Its stratum also marks held and held-out
    # traffic, and `reward_time` tells whether its reward was late. Erasure blanks unit and context.
    # A ranking has a row for each slot, one after another, and counters count those rows.
    "decisions": """(
        experiment integer, arm integer NOT NULL, number bigint, learned bigint NOT NULL,
        time {float} NOT NULL, probability {float} NOT NULL, id {text} NOT NULL,
        stratum {text} NOT NULL, unit {text}, context {text}, reward {float}, reward_time {float},
        PRIMARY KEY (experiment, number)) {clustered}""",
    # Callers' own ids. One is `repeated` if it got an earlier decision of its unit.
    "aliases": """(
        experiment integer, alias {text}, number bigint NOT NULL, repeated integer,
        PRIMARY KEY (experiment, alias)) {clustered}""",
    # What came for a decision beside its first reward. `serial` only tells such rows apart.
    "events": """(
        experiment integer, number bigint, serial bigint,
        kind text NOT NULL, metric {text} NOT NULL, id {text}, value {float} NOT NULL,
        time {float} NOT NULL,
        PRIMARY KEY (experiment, number, serial)) {clustered}""",
    # The order of learning, where that is not the order of the decisions. A row with an `earlier`
    # outcome corrects that one, and a row with no reward is an exposure.
    "observations": """(
        experiment integer, sequence bigint, number bigint NOT NULL,
        reward {float}, earlier {float},
        PRIMARY KEY (experiment, sequence)) {clustered}""",
    # The policy's snapshot and the sums. Each carries its own version and checksum.
    "caches": """(
        experiment integer, name {text}, part {text}, data {bytes} NOT NULL,
        PRIMARY KEY (experiment, name, part))""",
}
# Each holds only the rows that have its last column. Queries say `experiment + 0` too, and so no
# planner can prefer to scan by the primary key.
INDEXES = {
    "decisions_by_unit": ("decisions", "unit"),
    "aliases_by_number": ("aliases", "number, repeated"),
    "events_by_id": ("events", "id"),
}


def statements() -> list[str]:
    """What makes every table and index that is not there yet."""
    return [f"CREATE TABLE IF NOT EXISTS {name} {body}" for name, body in TABLES.items()] + [
        f"CREATE INDEX IF NOT EXISTS {name} ON {table} ((experiment + 0), {columns}) "
        f"WHERE {columns.split()[-1]} IS NOT NULL"
        for name, (table, columns) in INDEXES.items()
    ]
