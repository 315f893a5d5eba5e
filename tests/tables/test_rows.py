import gzip

import pandas as pd
import pytest

from multiarm import InputError
from multiarm.tables import Table
from tests.tables.samples import CLEAN, SAVED, read, totals_by_arm, workbook


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('arm,reward\na,1\n\nb,"1,234"\n', "Row 4 .* '1,234', which is ambiguous.*decimal="),
        ('arm,reward\na,1.5\nb,"1,234"\n', "Row 3 .* ambiguous"),
        ("arm;reward\na;1.234\nb;7\n", "Row 2 .* ambiguous"),
        ("arm\treward\trate\na\t1.234\t0,5\n", "Row 2 .* ambiguous"),
        ("arm,reward\na,2.000\nb,3.000\n", "Row 2 .* ambiguous"),
        ("arm,reward\na,900\nb,1.200\n", "Row 3 .* ambiguous"),
        ("arm\treward\na\t900 €\nb\t1.200 €\n", "Row 3 .* ambiguous"),
        ("arm,reward\n1,1\n1.0,0\n", "Row 3 .* differs from '1'"),
        ("arm,reward\na,1\na Total,1\n", "Row 3 .* subtotal"),
        (workbook(one=[["arm", "reward"], ["a", 1], ["#N/A", "#N/A"]]), "Row 3 .* error"),
        ("arm;reward\na;1,5\nb;2,5\nc;2.5\n", "Row 4 .* decimal mark"),
        ("arm,reward\na,$1\nb,€1\n", "Row 3 .* currency"),
        ('Title\n\narm,reward\n"a\nb",1\nb,\n', "Row 5 .* 'reward' is empty"),
        ("arm,reward\na,1\nb,n/a\n", "Row 3 .* not a number"),
        ("arm,reward\na,1\nb,nan\n", "Row 3 .* not a number"),
        ("arm,reward\na,1\nb,inf\n", "Row 3 .* finite"),
        ("arm,reward\na,1\n ,1\n", "Row 3 .* 'arm' is empty"),
        ("arm,reward\nA,1\na,1\n", "Row 3 .* differs from 'A' only in case.*case="),
        ("arm,reward\nBuy,1\nBuy.,1\n", "Row 3 .* differs from 'Buy'.*case="),
        ('# Exported today\n{"arm": "a", "reward": 1}\n', "Cannot read .* JSON"),
        ("arm,reward\na,1\nb,1\nTotal,2\n", "Row 4 .* totals row.*totals="),
        ("day,arm,reward\n1,a,1\nGrand total,,1\n", "Row 3 .* totals row.*totals="),
        ("arm,reward\na,1\nb,1\nb,1,234\n", "Row 4 .* 3 cells"),
        ('arm,reward\na,1\n"b,1\nc,1\n', "Row 3 .* stray quote"),
        ('arm,reward,note\na,1,"x\nb,1,y\nc,1,"z\nd,1,w\n', "Row 2 .* stray quote"),
        ('arm,reward,note\na,1,x\nb,1,"y\nc,1,z\n', "Row 3 .* stray quote"),
        ("arm,reward,reward\na,1,2\n", "both named 'reward'"),
        ("arm,rewards\na,1\n", "Did you mean 'rewards'"),
        ("", "is empty"),
        ("arm,reward\na\0,1\nb,0\n", "NUL characters"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        (SAVED["parquet"][:-12], "Cannot read"),
        (SAVED["xlsx"][:-40], "Cannot read"),
        ('{"arm": "a", "reward": 1}\n{"arm": "b", "rew', "Cannot read"),
        ('{"arm": "a", "reward": 1}\n{"arm": "b"}\n', "Row 2 .* empty"),
        (workbook(one=[["arm", "reward"], [], ["a", "x"]]), "Row 3 .* not a number"),
        (workbook(one=[["a"]], two=[["b"]]), "several sheets.*sheet="),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read(Table(save(content)))


def test_rows_that_are_left_out_are_not_checked(save):
    columns = {"status": ["ok", "Pending", "ok", "ok"], "reward": [1, None, 2, 3]}
    for source in (columns, save("status,reward\nok,1\nPending,\nok,2\nok,3\n")):
        table = Table(source)
        settled = table.having("status", "OK")
        assert settled.numbers("reward").tolist() == [1, 2, 3]
        filled = [("total", "sum", table.number("reward", blank=10))]
        assert table.aggregate({"all": table.position() > 0}, filled).columns["total"] == [16]
        with pytest.raises(InputError, match="is '3'"):
            settled.numbers("reward", high=2)
        with pytest.raises(InputError, match="is empty"):
            table.numbers("reward")


def test_every_method_keeps_to_the_first_rows(save):
    table = Table(save("arm,reward\na,1\nb,2\na,3\nTotal,x\n"))
    for head in (table.head(3).having("arm", "a"), table.having("arm", "a").head(3).head(9)):
        assert head.size() == 2
        assert totals_by_arm(head) == {"a": 4}
        assert read(head) == read(head.loaded()) == {"arm": ["a", "a"], "reward": [1, 3]}
        assert head.loaded(2).texts("arm") == ["a"]


@pytest.mark.parametrize("odd", ["ann ", "\xa0ann", "ann\t", "N/A", "", None])
def test_ids_are_alike_whatever_their_padding_and_a_missing_one_is_its_own(save, odd):
    frame = pd.DataFrame({"arm": "a", "user": ["ann", "bob", odd, odd]})
    for source in (frame, save(frame.to_csv()), save(frame.to_parquet(), "t.parquet")):
        table = Table(source)
        (ids,) = table.arrays([table.identity("user")])
        assert pd.factorize(ids)[0].tolist() == (
            [0, 1, 0, 0] if "ann" in str(odd) else [0, 1, 2, 3]
        )
