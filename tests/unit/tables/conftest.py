import pytest

from shared.tables.workspace import workspace


@pytest.fixture(scope="module")
def space():
    with workspace() as space:
        yield space


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def save(content, name="table.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save
