import pandas as pd
import pytest

import multiarm as ma
from multiarm.tables import Table


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%b %d, %Y"],
)
def test_dates_are_read_in_the_way_that_keeps_them_together(save, form):
    days = pd.date_range("2026-03-02", periods=5)
    frame = pd.DataFrame({"arm": "a", "day": [*days.strftime(form), ""]})
    seconds = Table(save(frame.to_csv(index=False))).seconds("day")
    assert seconds.tolist() == [*(day.timestamp() for day in days), 0]


def test_words_and_numbers_are_no_dates(save):
    table = Table(save("day,week\nMon,1\nTue,2\n"))
    assert table.seconds("day") is table.seconds("week") is None


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%m/%d/%Y %H:%M:%S"])
def test_later_days_tell_day_from_month_where_the_first_rows_are_of_one(save, form):
    times = pd.date_range("2026-03-01", periods=5100, freq="s").append(
        pd.to_datetime(["2026-03-02", "2026-03-13"])
    )
    table = Table(save(pd.DataFrame({"arm": "a", "at": times.strftime(form)}).to_csv(index=False)))
    assert table.seconds("at")[-2:].tolist() == [each.timestamp() for each in times[-2:]]
    assert table.loaded(10).seconds("at")[0] == times[0].timestamp()


def test_offsets_count(save):
    table = Table(save("arm,at\na,2026-03-01T09:00:00+02:00\nb,2026-03-01T02:00:00-05:00\n"))
    assert table.seconds("at").tolist() == [pd.Timestamp("2026-03-01 07:00").timestamp()] * 2


def test_a_later_date_in_another_format_is_refused_in_a_log(save):
    text = "arm,reward,date\n" + "".join(
        f"{i % 2},1,2026-03-{1 + i % 28:02}\n" for i in range(5100)
    )
    assert ma.analyze(save(text + "1,1,unknown\n")).arms[1].count == 2551
    with pytest.raises(ma.InputError, match=r"Row 5,102 .* '3/29/2026', unlike the other dates"):
        ma.analyze(save(text + "".join(f"1,1,3/29/{2026 + i}\n" for i in range(9))))
