import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from multiarm.tables import MISSING, Table

DAY = datetime.date(2026, 3, 2)
NOON = datetime.datetime(2026, 3, 2, 12, tzinfo=datetime.UTC)
TYPED = {
    "whole": [7, None, 7, 2**60 + 1, 2**60],
    "real": [1.0, np.nan, 1.0, 0.5, 2.5],
    "flag": [True, None, True, False, False],
    "money": [Decimal("1.50"), None, Decimal("1.50"), Decimal(2), Decimal(3)],
    "day": [DAY, None, DAY, DAY.replace(day=3), DAY.replace(day=4)],
    "moment": [NOON, None, NOON, NOON.replace(hour=13), NOON.replace(hour=14)],
}


@pytest.mark.parametrize("name", TYPED)
@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_typed_columns_keep_their_values_and_their_gaps(save, name, form):
    source = pa.table({name: TYPED[name]})
    if form == "parquet":
        pyarrow.parquet.write_table(source, source := save(""))
    table = Table(source)
    ids, missing = table.arrays([table.identity(name), table.matches(name, MISSING)])
    assert pd.factorize(ids)[0].tolist() == [0, 1, 0, 2, 2 if name == "flag" else 3]
    assert missing.tolist() == [False, True, False, False, False]
    if name in ("day", "moment"):
        expected = [pd.Timestamp(each).timestamp() if each else 0 for each in TYPED[name]]
        assert table.seconds(name).tolist() == expected
    else:
        np.testing.assert_array_equal(table.readings(name), np.array(TYPED[name], float))


def test_json_numbers_keep_their_point_whatever_its_strings_have(save):
    table = Table(save('{"x": 1.234}\n{"x": "0,5"}\n{"y": 1}\n'), decimal=",")
    np.testing.assert_array_equal(table.features(["x"])["x"], [1.234, 0.5, np.nan])
    assert table.columns == ["x", "y"]
