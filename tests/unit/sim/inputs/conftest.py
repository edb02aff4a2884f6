import pytest


@pytest.fixture
def file(tmp_path):
    def file(text, name="input.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return file
