"""From an empty database or an earlier format to the current one, in one transaction."""

import contextlib
import json
import re
import secrets
import zlib

from multiarm.checks import InputError, show
from multiarm.live.storage import schema
from multiarm.live.storage.connection import Connection

STORED_VERSION = "(SELECT version_num FROM multiarm_version)"
CURRENT = str(schema.VERSION)


def prepare(connection: Connection) -> None:
    """Refuse what is foreign or newer, before any write. Create or migrate the rest."""
    version = _version(connection)
    connection.make_durable()
    if version == CURRENT:
        return
    with connection:
        connection.lock_schema()
        version = _version(connection)  # another process may have been first
        if version is None:
            _create(connection)
            connection.run("INSERT INTO multiarm_version VALUES (?)", CURRENT)
        elif version == "1":
            _from_1(connection)
            connection.run("UPDATE multiarm_version SET version_num = ?", CURRENT)


def wrong_version(connection: Connection, found: str | None) -> InputError:
    return InputError(
        f"{connection.label} has schema version {show(found)}, but this multiarm uses "
        f"version {CURRENT}. Upgrade multiarm."
    )


def _version(connection: Connection) -> str | None:
    tables = {name for (name,) in connection.rows(connection.list_tables)}
    if not tables:
        return None
    if "multiarm_version" not in tables:
        raise InputError(
            f"{connection.label} belongs to something else: it has the table {show(min(tables))} "
            "and no multiarm schema. Give a new file, or an empty database or schema."
        )
    if (found := connection.rows(f"SELECT {STORED_VERSION}")[0][0]) not in ("1", CURRENT):
        raise wrong_version(connection, found)
    return found


def _create(connection: Connection) -> None:
    for statement in schema.statements():
        connection.run(statement.format(**connection.words))
    connection.keep_private()


def _from_1(connection: Connection) -> None:
    """Decisions stay where they are. Two columns go unused, as dropping one rewrites each row."""
    for change in (
        "experiments RENAME lessons TO observed",  # which waits for running transactions
        "experiments RENAME tallied TO summed",
        "experiments ADD progress text NOT NULL DEFAULT ''",
        "experiments ADD staged bigint",
        # With these, a process of format 1 gets as far as its check of the version, and says so.
        "experiments ADD lessons bigint",
        "experiments ADD tallied bigint",
        "decisions RENAME late_reward TO unused1",
        "decisions RENAME lesson TO unused2",
        "aliases ADD repeated integer",
    ):
        connection.run(f"ALTER TABLE {change}")
    _create(connection)
    for statement in (
        "INSERT INTO observations (experiment, sequence, number, reward) "
        "SELECT experiment, unused2, number, reward FROM decisions WHERE unused2 IS NOT NULL",
        "DROP INDEX decisions_by_lesson",
        "UPDATE decisions SET reward = unused1, unused1 = NULL WHERE unused1 IS NOT NULL",
        "UPDATE aliases SET repeated = 1 WHERE alias <> (SELECT id FROM decisions "
        "WHERE experiment = aliases.experiment AND number = aliases.number)",
        "UPDATE experiments SET summed = 0",
    ):
        connection.run(statement)
    for (key,) in connection.rows("SELECT experiment FROM states"):
        _split_state(connection, key)
    connection.run("DROP TABLE states")
    connection.run("DROP TABLE sums")


def _split_state(connection: Connection, key: int) -> None:
    sql = "SELECT settings, snapshot FROM states WHERE experiment = ?"
    ((text, snapshot),) = connection.rows(sql, key)
    settings = json.loads(text)
    arms = enumerate(zip(settings.pop("arms"), settings.pop("arm_status"), strict=True))
    rows = [(key, place, json.dumps(name), status) for place, (name, status) in arms]
    connection.run_many("INSERT INTO arms VALUES (?, ?, ?, ?, NULL)", rows)
    settings["first_arms"] = len(rows)
    # Only the snapshot had these. It is searched and not parsed, since it may be damaged.
    seed = re.search(r'"seed": (\d{1,16}), "floor"', snapshot)
    settings["seed"] = int(seed[1]) % 2**53 if seed else secrets.randbits(53)
    settings["built_in"] = '"built_in": false}' not in snapshot
    settings["parameters"] = None
    if found := re.search(r'"parameters": (\{[^{}]*\}), "built_in": true', snapshot):
        with contextlib.suppress(ValueError):
            settings["parameters"] = json.loads(found[1])
    settings["in_order"] = 0 if settings["default_reward"] is None else None
    connection.run("INSERT INTO settings VALUES (?, ?)", key, json.dumps(settings))
    data = snapshot.encode()
    data = zlib.crc32(b"snapshot  " + data).to_bytes(4) + data
    connection.run("INSERT INTO caches VALUES (?, 'snapshot', '', ?)", key, data)
