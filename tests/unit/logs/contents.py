"""A store's contents in words, for tests to compare."""

import sqlite3
from contextlib import closing

import pyarrow.parquet

from shared.identity import identifier, normalize


def person(store, raw):
    serials, digests = store.identifiers(0, 10**6, opaque=True)
    serial = dict(zip(digests, serials, strict=True)).get(identifier(normalize(raw)), 0)
    return int(store.people_of([serial])[0])


def terms(folder):
    """The text of every key on disk."""
    rows = (row for file in folder.rglob("*.terms.parquet") for row in _rows(file))
    return {row["key"]: row["text"] for row in rows}


def browsing(store, folder, *raw_ids):
    """For each ID, a set such as {'host:a.example', 'query:red shoe'}, read through the store's API."""
    people, texts = [person(store, raw) for raw in raw_ids], terms(folder)
    vocabulary = store.vocabulary(1)
    matrices = store.browsing(people, vocabulary)
    return [
        {
            f"{s}:{texts[key]}"
            for s, matrix in matrices.items()
            for key in vocabulary[s][matrix[[row]].indices]
        }
        for row in range(len(people))
    ]


def everything(folder):
    """Every byte in the folder, and the decompressed contents of its Parquet files."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    decoded = (repr(_rows(file)).encode() for file in files if file.suffix == ".parquet")
    return b"".join([*(file.read_bytes() for file in files), *decoded])


def table(folder, name):
    with closing(sqlite3.connect(folder / "logs.sqlite")) as db:
        return db.execute(f"SELECT * FROM {name}").fetchall()


def state(folder):
    with closing(sqlite3.connect(folder / "logs.sqlite")) as db:
        dump = list(db.iterdump())
    return dump, sorted(path.name for path in folder.rglob("*") if path.name != "writer.lock")


def _rows(file):
    return pyarrow.parquet.ParquetFile(file).read().to_pylist()
