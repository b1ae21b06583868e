import contextlib
import sqlite3

import pytest

from gangly import GanglyError
from gangly._gpus.sql.tables import check, store
from gangly._model.gpu import Gpu, GpuProcess, MigDevice
from tests.support import postgres

ONE = Gpu("a", "it's\ta \\N GPU")
FULL = Gpu(
    *("b", "GPU 0", 0, "GPU-x", 80 << 30, 0, None),
    (MigDevice("1g.10gb", "MIG-y", "ann", "tune-1"),),
    (GpuProcess(7, "ann", "python tune.py"),),
)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.lab)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/gpus.db"
    return request.getfixturevalue("database")


def query(url, statement):
    if url.startswith("postgres"):
        return postgres.query(url, statement)
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        return database.execute(statement).fetchall()


def test_rows_are_stored_under_the_name_as_written(url):
    store([ONE, FULL], url, 'My "GPUs"; DROP TABLE t; %s {} --', replace=False)
    assert query(url, 'SELECT * FROM "My ""GPUs""; DROP TABLE t; %s {} --"') == [
        (*ONE[:2], *[None] * 7),
        (*FULL[:7], "1g.10gb", "ann: run tune-1; ann: pid 7 python tune.py"),
    ]


def test_a_table_is_replaced_only_on_request_and_only_whole(url):
    store([ONE], url, "t", replace=True)
    with pytest.raises(GanglyError, match=r"'t' exists.*--replace"):
        store([FULL], url, "t", replace=False)
    with pytest.raises(GanglyError):
        store([FULL, FULL._replace(index=["not a number"])], url, "t", replace=True)
    assert query(url, "SELECT hostname FROM t") == [("a",)]
    store([FULL], url, "t", replace=True)
    assert query(url, "SELECT hostname FROM t") == [("b",)]


def test_a_partial_inventory_replaces_nothing(url, gangly, smi):
    gangly.env = smi.environ(gangly.env)
    gangly.write("bin/ssh", "#!/bin/sh\necho unreachable >&2; exit 255").chmod(0o755)
    gangly.put_on_path(gangly.folder / "bin")
    store([ONE], url, "t", replace=False)
    options = ("gpus", "--db", url, "--output-table", "t", "--replace")
    assert "nothing was stored" in gangly(*options, "--hosts", "localhost,b", code=3).stderr
    assert query(url, "SELECT count(*) FROM t") == [(1,)]
    gangly(*options)
    assert query(url, "SELECT count(*) FROM t") == [(4,)]


@pytest.mark.lab
def test_replacing_spares_namesakes_and_views(database):
    query(database, "CREATE SCHEMA mine")
    store([ONE], database, "public.t", replace=False)
    store([FULL], f"{database}&options=-csearch_path%3Dmine,public", "t", replace=True)
    query(database, "CREATE VIEW v AS SELECT * FROM mine.t")
    with pytest.raises(GanglyError, match="view v depends on"):
        store([], database.replace("postgresql:", "greenplum:"), "mine.t", replace=True)
    assert query(database, "SELECT t.hostname, v.hostname FROM public.t, v") == [("a", "b")]


@pytest.mark.parametrize("name", ["", " ", "a.", "x" * 64, "é" * 32, "a\0b", "\udcff"], ids=ascii)
def test_a_name_that_would_be_altered_is_refused(name):
    with pytest.raises(GanglyError, match="cannot name a table"):
        check("postgresql://", name)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://me:hunter2@/db", "must be postgresql://"),
        ("postgresql://me:hunter2@/db?host=FOLDER", "database: connection"),
        ("postgresql://me:hunter2%zz@/db?host=FOLDER", "malformed"),
        ("postgresql://me:a@hunter2@/db?host=FOLDER", "malformed"),
        ("postgresql://me:hunter2/a@/db?host=FOLDER", "malformed"),
        ("sqlite:///FOLDER/none/gpus.db", "gpus.db: unable to open"),
    ],
)
def test_a_bad_database_is_an_error_without_its_password(tmp_path, url, cause):
    with pytest.raises(GanglyError, match=cause) as caught:
        store([ONE], url.replace("FOLDER", str(tmp_path)), "t", replace=False)
    assert "hunter2" not in str(caught.value)
