import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from beliefscan.compute.errors import InputError
from beliefscan.compute.recognition import learn_object, observe
from beliefscan.compute.simulation import DEMO_OBJECTS, scan_view, training_scans
from beliefscan.daemon.storage.library import LibraryFile


@pytest.fixture(scope="module")
def lessons():
    rng = np.random.default_rng(0)
    sources = {name: training_scans(DEMO_OBJECTS[name], rng, 2) for name in ("block", "lemon")}
    return {name: (learn_object(name, source), source) for name, source in sources.items()}


@pytest.fixture
def file(tmp_path, lessons):
    file = LibraryFile(tmp_path / "library.db", create=True)
    for known, source in lessons.values():
        file.add(known, source)
    return file


def run_sql(file, statement):
    with closing(sqlite3.connect(file.path)) as database, database:
        return database.execute(statement).fetchall()


def test_a_copy_of_the_one_file_recognises_and_keeps_the_scans(file, lessons, tmp_path):
    assert [path.name for path in tmp_path.iterdir()] == ["library.db"]
    file.backup(tmp_path / "copy.db")
    copy = LibraryFile(tmp_path / "copy.db")
    scan = scan_view(DEMO_OBJECTS["lemon"], np.random.default_rng(1))
    assert observe(scan, copy.load()).best == "lemon"
    for stored, given in zip(copy.source("block"), lessons["block"][1], strict=True):
        for one, other in zip(stored, given, strict=True):
            np.testing.assert_array_equal(one.points, other.points)
            np.testing.assert_array_equal(one.to_table.rotation, other.to_table.rotation)


def test_a_mesh_is_kept_as_it_was(file, lessons):
    mesh = DEMO_OBJECTS["block"].mesh(8)
    file.add(lessons["block"][0], mesh, replace=True)
    np.testing.assert_array_equal(file.source("block").triangles, mesh.triangles)
    assert [entry.scans for entry in file.entries().values()] == [0, 6]


def test_changes_raise_the_revision_and_spare_other_models(file, lessons):
    before = file.snapshot()
    LibraryFile(file.path).remove("block")
    after = file.snapshot()
    assert (list(after.library.names), after.revision) == (["lemon"], before.revision + 1)
    assert after.library["lemon"] is before.library["lemon"]
    assert run_sql(file, "SELECT count(*) FROM sources") == [(after.entries["lemon"].scans,)]


def test_refused_changes_change_nothing(file, lessons):
    entries, revision = file.entries(), file.revision()
    with pytest.raises(InputError, match="already"):
        file.add(*lessons["block"])
    with pytest.raises(InputError, match="no 'pear'"):
        file.remove("block", "pear")
    assert (file.entries(), file.revision()) == (entries, revision)


def test_of_two_writers_that_extend_one_object_one_is_told(file, lessons):
    entry = file.entries()["block"]
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(file.add, *lessons["block"], replace=entry) for _ in range(2)]
    [error] = [writer.exception() for writer in writers if writer.exception()]
    assert "changed by someone else" in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE objects SET model = zeroblob(length(model))", "damaged.*rebuild"),
        ("UPDATE objects SET model_version = model_version + 1", "newer.*rebuild"),
        ("PRAGMA user_version = 99", "newer release"),
        ("PRAGMA application_id = 7", "not a beliefscan library"),
    ],
)
def test_unusable_files_are_refused_untouched(file, change, cause):
    run_sql(file, change)
    before = file.path.read_bytes()
    with pytest.raises(InputError, match=cause):
        LibraryFile(file.path, create=True).load()
    assert file.path.read_bytes() == before


def test_a_truncated_file_is_refused(file):
    file.path.write_bytes(file.path.read_bytes()[:20_000])
    with pytest.raises(InputError, match="damaged"):
        LibraryFile(file.path).load()
