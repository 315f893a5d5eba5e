import numpy as np

import multiarm as ma
from multiarm.inference import verdict
from multiarm.inference.evidence import Evidence, Losses, epoch
from multiarm.inference.statistics import Statistics
from multiarm.tables import escape_cell
from tests.logs.samples import assert_same, write


def test_an_export_gives_the_report_of_its_sums(tmp_path):
    random, rows, names = np.random.default_rng(0), 900, ["=a", "A", "a", "total"]
    arm, chance = random.integers(0, 4, rows), random.uniform(0.2, 0.3, rows)
    reward = (random.random(rows) < 0.2 + 0.1 * arm).astype(float)
    status = np.where(reward, "rewarded", "defaulted").astype(object)
    status[:6], status[-30:] = ["missing", "missing", "late", "late", "late", "late"], "pending"
    written = ["", "", "", *reward[3:-10], *[""] * 10]
    counted = np.arange(3, rows - 30)
    cell = 4 * epoch(counted) + arm[counted]
    sums = Statistics.from_rows(reward[counted], chance[counted], cell, 8, 4)
    export = {
        "id": range(rows),
        "arm": [escape_cell(names[k]) for k in arm],
        "probability": chance,
        "reward": written,
        "status": status,
        "stratum": [f"s{each}-0" for each in epoch(np.arange(rows))],
    }
    labels = [f"s{each}-0" for each in range(8)]
    path, left_out = write(tmp_path / "log.csv", export), {"pending": 30, "missing": 3}
    assert_same(
        ma.analyze(path),
        verdict.report(
            Evidence(
                names,
                sums,
                labels,
                left_out=left_out,
                losses=Losses(missing=np.bincount(arm[:3], minlength=4)),
            )
        ),
    )
    for result in (ma.evaluate(path, {"=a": 1}), ma.replay(path)):
        assert (result.left_out, result.rows) == (left_out, len(counted))
        assert "Left out 30 decisions" in repr(result)
