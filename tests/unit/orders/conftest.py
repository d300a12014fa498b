import itertools

import pytest


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("orders"), itertools.count()

    def save(text):
        (path := folder / f"export{next(numbers)}").write_text(text, encoding="utf-8")
        return path

    return save
