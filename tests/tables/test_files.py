import bz2
import gzip
import lzma

import numpy as np
import pytest

from multiarm import InputError
from multiarm.tables import Table
from tests.tables.samples import totals_by_arm

# The detector's known misses. If one starts to pass, docs/files.md needs correcting.
TOO_SHORT = pytest.mark.xfail(strict=True, reason="these few bytes fit another code page too")


WESTERN = "it’s|Señor|£5 off|£10 voucher|½ price|nº 1|Été à Noël|Hyvää päivää|Promoções|«Oui»|Rød"


@pytest.mark.parametrize("name", WESTERN.split("|"))
def test_western_text_saved_by_windows(save, name):
    assert Table(save(f"arm,reward\n{name},1\n".encode("cp1252"))).texts("arm") == [name]


def test_prices_in_pounds_saved_by_windows(save):
    text = "arm,reward\r\n" + "control,£5.25\r\ntreatment,£12.50\r\n" * 2
    assert totals_by_arm(Table(save(text.encode("cp1252")))) == {"control": 10.5, "treatment": 25}


@pytest.mark.parametrize("name", ["Łódź", "Červené tlačítko"])
def test_central_european_text_is_read_where_it_is_at_home(save, monkeypatch, name):
    path = save(("arm,reward\n" + f"{name},1\ncontrol,0\n" * 20).encode("cp1250"))
    assert Table(path, encoding="cp1250").texts("arm")[0] == name
    monkeypatch.setattr("locale.getencoding", lambda: "cp1250")
    assert Table(path).texts("arm")[0] == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Красная кнопка", "cp1251"),
        ("Да", "cp1251"),
        ("Κόκκινο κουμπί", "cp1253"),
        ("Kırmızı düğme", "cp1254"),
        ("红色按钮", "gbk"),
        ("新しい赤いボタンで今すぐ購入する", "cp932"),
        ("赤いボタン", "cp932"),
        pytest.param("对照组", "gbk", marks=TOO_SHORT),
        ("빨간 버튼", "cp949"),
    ],
)
def test_other_alphabets_are_read(save, name, encoding):
    path = save(("arm,reward\n" + f"{name},1\ncontrol,0\n" * 20).encode(encoding))
    assert Table(path).texts("arm")[0] == name
    assert Table(path, encoding=encoding).texts("arm")[0] == name


def test_paths_and_names_are_taken_literally(save):
    save("other\n9\n", "a1'.csv")
    name = "x'); DROP TABLE rows; --"
    assert Table(save(f'"{name}"\n1\n', "a[1]'.csv")).numbers(name).tolist() == [1]
    with pytest.raises(InputError, match="no file"):
        Table(save("", "a.csv").with_name("*.csv"))


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_packed_file_is_read_whole_or_refused(save, module):
    rewards = np.random.default_rng(0).integers(0, 10**6, 150_000)
    packed = module.compress(("arm,reward\n" + "".join(f"a,{each}\n" for each in rewards)).encode())
    assert totals_by_arm(Table(save(packed))) == {"a": rewards.sum()}
    changed = bytearray(packed)
    changed[-100] ^= 1
    for damaged in (changed, packed[:-100], packed[:-1]):
        with pytest.raises(InputError, match="Cannot read"):
            totals_by_arm(Table(save(damaged)))
