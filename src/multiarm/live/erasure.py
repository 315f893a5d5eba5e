"""Removing units, ids and contexts. Arms, probabilities and outcomes stay, and so do reports."""

import contextlib
import logging
from collections.abc import Collection

from multiarm.live.errors import StoreUnavailable
from multiarm.live.ledger import Ledger
from multiarm.live.storage.records import Stored
from multiarm.live.storage.sessions import LOCK_SECONDS

PIECE = 2000  # the most decisions that one transaction erases
SLACK = 0.1  # of the retention: how much at a time makes a policy relearn, or a file be rewritten
REWRITE_SECONDS = 2.0  # for retention, since a visitor may be waiting
WAIT = 0.2  # seconds for readers. What is left in the log goes with the next erasure


def forget(ledger: Ledger, units: Collection[str]) -> int:
    def erase() -> tuple[list[Stored], set[str]]:
        decisions = [each for made in ledger.records.by_unit(units).values() for each in made]
        arrivals = ledger.records.arrivals(decisions).values()
        texts = {*units, *(each.id for each in decisions)}
        texts |= {each.id for some in arrivals for each in some if each.id}
        texts |= ledger.records.repeated_ids([each.number for each in decisions])
        _erase(ledger, [(each.number, each.id) for each in decisions])
        return decisions, texts

    decisions, texts = ledger.at_length(erase)
    with ledger.locked():  # which fails while a staged erasure cannot be finished
        slots = ledger.settings.slots
    if left := ledger.connection.remove_strays(texts, LOCK_SECONDS):
        raise StoreUnavailable(f"{_incomplete(left)} Or forget the units again then.")
    if not ledger.connection.clear_log(LOCK_SECONDS):
        raise StoreUnavailable(
            f"The units are erased, but a long read keeps the log of {ledger.connection.label} "
            "from being cleared. Forget them again once it has ended."
        )
    return len({each.number // slots for each in decisions})


def expire(ledger: Ledger, whole: bool) -> float:
    """Erase what has outlived the retention, or one piece of it. Gives the seconds until more."""
    erased, until = False, None
    for size in ledger.repository.pieces(50, PIECE):
        with ledger.locked() as head:
            settings, records = ledger.settings, ledger.records
            if (retention := settings.retention) is None:
                return 0.0
            start = ledger.progress().get("erased", 0)
            if until is None:
                until = head.clock - retention
                if settings.contextual and records.first_after(until, start, start + 1) > start:
                    until = head.clock - max((1 - SLACK) * retention, settings.window)
            end = records.first_after(until, start, start + size)
            if end > start:
                if settings.contextual:  # its contexts are older than any decision
                    records.drop_history()
                _erase(ledger, records.decisions("number, id", start, end))
                ledger.note(erased=end)
                erased = True
            if (done := end - start < size) or not (whole or settings.contextual):
                scrubbed, pause = ledger.progress().get("scrubbed", 0), min(60, retention / 100)
                rewrite = done and end - scrubbed > SLACK * (head.decided - end)
                break
    with contextlib.suppress(StoreUnavailable):  # a visitor's call must not fail for it
        if rewrite:
            if left := ledger.connection.remove_strays(None, REWRITE_SECONDS):
                logging.getLogger("multiarm").warning(_incomplete(left))
            with ledger.locked():
                ledger.note(scrubbed=end)
        if erased or rewrite:
            ledger.connection.clear_log(WAIT)
    return pause * done


def _incomplete(tables: list[str]) -> str:
    return (
        "The erasure is incomplete. No query can read the erased values, but their bytes stay in "
        "the files of tables that are too busy or large to rewrite. Have their owner run "
        f"VACUUM FULL {', '.join(tables)} at a quiet time."
    )


def _erase(ledger: Ledger, decisions: list[tuple[int, str]]) -> None:
    ledger.records.erase(decisions)
    if decisions and ledger.settings.contextual:  # a policy's state may hold contexts
        ledger.change(ledger.settings, relearn=True)
