import pytest


@pytest.fixture(params=["as it comes", "scanned"])
def save(request, tmp_path, monkeypatch):
    if request.param == "scanned":  # as a large file is
        monkeypatch.setattr("multiarm.tables.delimited.SMALL_BYTES", 0)
        monkeypatch.setattr("multiarm.tables.typed.SMALL_ROWS", 0)

    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
