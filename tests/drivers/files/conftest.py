import pytest


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save
