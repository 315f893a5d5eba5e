import numpy as np
import pandas as pd
import pytest

from multiarm import InputError
from multiarm.tables import Table
from tests.tables.samples import COLUMNS, SAVED, read, totals_by_arm, workbook


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_clean_result(save, form):
    table = Table(save(SAVED[form]))
    assert totals_by_arm(table) == {"Café": 0.5, "Größe": 1234.25}
    assert read(table) == COLUMNS
    assert table.having("arm", "GRÖßE").numbers("reward").tolist() == [1234.25]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("missing.csv", {}, "no file 'missing.csv'"),
        ([1, 2], {}, "must be a path"),
        ({"a": [1], "b": [1, 2]}, {}, "'b' has 2 cells"),
        ({"a": 1}, {}, "list of its cells"),
        (Table(COLUMNS), {"decimal": ","}, "already read"),
        (COLUMNS, {"decimal": ";"}, "Unknown decimal mark"),
        (__file__, {"encoding": "utf-9"}, "'utf-9', which is unknown"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(InputError, match=message):
        Table(source, **options)


def test_options_say_what_was_meant(save):
    path = save("arm,reward\nA,1\na,2\nTotal,3\n")
    for source in (path, {"arm": ["A", "a", "Total"], "reward": [1, 2, 3]}):
        merged = Table(source, case="merge", totals="skip")
        assert read(merged) == {"arm": ["A", "A"], "reward": [1, 2]}
        assert totals_by_arm(merged) == {"A": 3}
        assert Table(source, case="keep", totals="keep").labels("arm")[0] == ["A", "Total", "a"]
    assert Table(save("arm\nŁódź\n".encode("cp1250")), encoding="cp1250").texts("arm") == ["Łódź"]
    book = save(workbook(one=[["arm"], ["a"]], two=[["arm"], [1], [1.0], ["1 "], [2.5]]))
    assert Table(book, sheet="Two").texts("arm") == ["1", "1", "1", "2.5"]
    assert Table(save("x,y\n1,2\narm,reward\na,1\n"), header=3).columns == ["arm", "reward"]


def test_features_are_numbers_or_categories(save):
    columns = {"age": [30, None, 41], "city": ["Oslo", None, "7"], "id": [1, 2, 3]}
    for source in (columns, save("age,city,id\n30,Oslo,1\nNA,,2\n41,7,3\n")):
        found = Table(source).features(["Age", "city", "id"])
        np.testing.assert_array_equal(found["age"], [30, np.nan, 41])
        assert found["city"].tolist() == ["Oslo", None, "7"]
        assert found["id"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="ambiguous"):
        Table({"income": ["900", "1,200"]}).features(["income"])
    with pytest.raises(InputError, match=r"Row 21 .* '12 kg', which is not a number"):
        Table({"weight": [*map(str, range(20)), "12 kg"]}).features(["weight"])


def test_a_data_frames_index_is_no_feature(save):
    table = Table(save(",age,label\n0,30,a\n1,41,b\n"))
    assert table.columns == ["age", "label"]
    assert table.texts("column1") == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ads.csv", {}),
        ("captions_651.csv", {}),
        ("obd_men_thompson.csv", {}),
        ("pendigits.tra", {}),
        ("mushroom.data", {"header": None}),
        ("shuttle.trn", {"header": None, "sep": " "}),
    ],
)
def test_public_data_reads_as_in_pandas(data, name, options):
    frame = pd.read_csv(data / name, engine="python", **options)
    table = Table(data / name)
    frame = frame.drop(columns="Unnamed: 0", errors="ignore")
    assert len(table.columns) == len(frame.columns)
    for i, values in enumerate(table.features(table.columns[:10]).values()):
        expected = frame.iloc[:, i]
        assert (
            values.tolist()
            == (
                expected.str.strip().str.strip(" \u200b") if values.dtype == object else expected
            ).tolist()
        )


@pytest.mark.parametrize("strays", [["#DIV/0!"] * 3, ["oops"]])
def test_a_stray_cell_does_not_make_categories_of_a_few_numbers(strays):
    with pytest.raises(ValueError, match=f"Row 31 of the table: 'size' is '{strays[0]}'"):
        Table({"size": ["1", "2", "3"] * 10 + strays}).features(["size"])
    assert Table({"size": ["1", "2", "3+"] * 10}).features(["size"])["size"][2] == "3+"


def test_text_and_categories_have_one_spelling(save):
    path = save("arm,city\nCafe\u0301,Zu\u0308rich\nb,Zürich\nc,ZÜRICH\n")
    assert Table(path).texts("arm") == ["Café", "b", "c"]
    assert Table(path).features(["city"])["city"].tolist() == ["Zürich", "Zürich", "ZÜRICH"]
    assert len(set(Table(path, case="merge").features(["city"])["city"])) == 1
    assert Table(path, case="keep").texts("arm")[0] == "Cafe\u0301"
