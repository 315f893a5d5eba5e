import numpy as np
import pytest

from multiarm import InputError, analyze
from multiarm.tables import Table
from tests.tables.samples import workbook


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["TRUE", "no", " Yes ", "False"], None, [1, 0, 1, 0]),
        (["7.3%", "100 %", "−2", "1e3"], None, [0.073, 1, -2, 1000]),
        (["１２", "０．５", "５０％"], None, [12, 0.5, 0.5]),
        (["$1.50", "-$2", "$1,234.50", "0"], None, [1.5, -2, 1234.5, 0]),
        (["1,50 €", "2\xa0€", "1.234,50 €"], None, [1.5, 2, 1234.5]),
        (["1,234", "1,234,567"], None, [1234, 1234567]),
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1.234", "0.5"], None, [1.234, 0.5]),
        (["1'234.5", "12,34,567"], None, [1234.5, 1234567]),
        (["1,234", "7"], ".", [1234, 7]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
    ],
)
def test_spellings_of_numbers(save, cells, decimal, expected):
    path = save("arm;reward\n" + "".join(f"a;{cell}\n" for cell in cells))
    for source in (path, {"reward": cells}):
        assert Table(source, decimal=decimal).numbers("reward").tolist() == expected


def test_a_range_is_checked_and_a_number_in_a_sheet_is_never_respelled(save):
    with pytest.raises(
        InputError, match=r"Row 2 .* '1.5', but it must be at least 0 and at most 1"
    ):
        Table({"p": np.array([0.5, 1.5])}).numbers("p", 0, 1)
    book = save(workbook(one=[["reward"], [1.234], ["1.234"]]))
    assert Table(book, decimal=",").numbers("reward").tolist() == [1.234, 1234]


def test_whole_numbers_leave_the_mark_to_later_rows(save):
    text = "arm,x\n" + "a,900\na,7\n" * 2600
    assert Table(save(text + 'a,"12,5"\n')).numbers("x")[-1] == 12.5
    with pytest.raises(InputError, match="ambiguous"):
        Table(save(text + "a,1.200\n")).numbers("x")


@pytest.mark.parametrize(
    ("many", "few", "expected"),
    [
        (["0", "1"], ["1.200"], None),
        (["1.234", "2.345"], ["900", "1.200"], None),
        (["0", "1"], ["1.234", "0.5"], [1.234, 0.5]),
        (["900", "7"], ["1.234"], [1.234]),
        (["0", "1"], ["0,5", "1,200"], [0.5, 1.2]),
        (["0", "1"], ["$12.50"], [12.5]),
        (["1.234", "2.345"], ["7.125"], [7.125]),
        (["1.234", "2.345"], ["7.125", "1.234.567"], [7125, 1_234_567]),
        (["1,234", "2,345"], ["7,125", "0,5"], [7.125, 0.5]),
        ([f"{n}.5" for n in range(6000)], ["1,234", "1,234.5"], [1234, 1234.5]),
    ],
    ids=lambda cells: " ".join(map(str, cells[:2])) if cells else "refused",
)
@pytest.mark.parametrize("last", [True, False])
def test_a_number_is_read_the_same_wherever_its_row_lies(save, many, few, expected, last):
    a = "".join(f'a,"{cell}"\n' for cell in many) * (6000 // len(many))
    b = "".join(f'b,"{cell}"\n' for cell in few)
    path = save("arm,reward\n" + (a + b if last else b + a))
    if expected is None:
        for read in (analyze, lambda path: Table(path).numbers("reward")):
            with pytest.raises(InputError, match="ambiguous"):
                read(path)
        return
    assert analyze(path).arms["b"].mean == pytest.approx(np.mean(expected))
    for read in (Table.numbers, Table.readings, lambda it, name: it.features([name])[name]):
        assert read(Table(path).having("arm", "b"), "reward").tolist() == expected
