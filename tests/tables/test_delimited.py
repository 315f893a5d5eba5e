import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multiarm import InputError
from multiarm.tables import Table
from tests.tables.samples import totals_by_arm


@pytest.mark.parametrize("save", ["as it comes"], indirect=True)  # which is large
def test_cells_far_below_the_sample_follow_the_same_rules(save):
    start = "arm,reward\n" + "a,1\n" * 270_000
    assert totals_by_arm(Table(save(start + "\nb ,0.5\r\nb,25%\n"))) == {"a": 270_000, "b": 0.75}
    with pytest.raises(InputError, match="Row 270,003 "):
        totals_by_arm(Table(save(start + "\nb,x\n")))
    with pytest.raises(InputError, match="encoding="):
        totals_by_arm(Table(save((start + "é,1\n").encode("cp1252"))))
    lines = save('{"reward": 1}\n' * 30_000 + '{"reward": 0.5}\n')
    assert Table(lines).numbers("reward")[-1] == 0.5


@settings(max_examples=20)
@given(
    rows=st.lists(
        st.tuples(st.text("ab é,;\t|\"'\n", max_size=6), st.floats(-1e90, 1e90)),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter, ending):
    path = tmp_path_factory.mktemp("round") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter, lineterminator=ending).writerows(
            [("arm", "reward"), *rows]
        )
    table = Table(path, decimal=".")
    assert table.texts("arm") == [text.strip() for text, _ in rows]
    assert table.numbers("reward").tolist() == [number for _, number in rows]


@pytest.mark.parametrize("width", [1000, 8000])
def test_a_few_rows_of_many_columns(save, width):
    rewards = np.random.default_rng(0).integers(0, 99, (3, width)) / 4
    text = pd.DataFrame(rewards).add_prefix("arm ").to_csv(index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(Table(save(text)).matrix()[1], rewards)


def test_a_short_row_among_many_columns_is_named(save):
    text = pd.DataFrame(np.full((3, 200), 0.5)).add_prefix("arm ").to_csv(index=False)
    with pytest.raises(InputError, match=r"Row 5 .* 'arm 1' is empty"):
        Table(save(text + "1\n")).matrix()


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize("length", [200_000, 3_000_000])
def test_a_long_cell(save, padding, length):
    table = Table(save(f'arm,reward,note\na,1,{padding}"{"x" * length}"\nb,2,y\n'))
    assert totals_by_arm(table) == {"a": 1, "b": 2}
    assert len(table.texts("note")[0]) == length
