import json
import shutil
import subprocess
import textwrap

import psycopg
import pytest

from gangly import GanglyError
from gangly._gpus.sql import stored_probe
from gangly._gpus.sql.functions import install
from tests.support import lab
from tests.support.nvidia import NvidiaSmi, described_by_tensorflow, tensorflow_python
from tests.support.postgres import query

pytestmark = pytest.mark.lab

LINES = [described_by_tensorflow(n) for n in (0, 1)]
ROWS = [("localhost", line) for line in LINES]


@pytest.fixture
def driver(server):
    """On the database's host, and not on the PATH of whoever installs or calls the function."""
    driver = NvidiaSmi(server.bin, 2)
    tensorflow_python(server.bin, *LINES)
    yield driver
    shutil.rmtree(server.bin)


@pytest.fixture
def url(database, driver):
    install(database, None, None)
    return database


def test_the_function_returns_rows_and_fills_a_table(gangly, database, driver):
    assert "in the schema public" in gangly("gpus", "--install-sql", "--db", database).stderr
    for argument in ("", "'TensorFlow'", "NULL", "''"):
        assert query(database, f"SELECT * FROM gpu_configuration({argument})") == ROWS
    assert query(database, "SELECT gpu_descr FROM gpu_configuration('nvidia')") == [
        (f"GPU {n}: Tesla P100-PCIE-16GB (UUID: {uuid})",) for n, uuid in enumerate(driver.ids)
    ]
    query(database, "CREATE TABLE gpu_resources AS SELECT * FROM gpu_configuration()")
    assert query(database, "SELECT hostname, gpu_descr FROM gpu_resources") == ROWS


def test_two_arguments_create_a_table(url, driver):
    query(url, "SELECT gpu_configuration(%s, 'tensorflow')", 'public.A "b"; --')
    assert query(url, 'SELECT * FROM "A ""b""; --"') == ROWS
    driver.fail(6, "No devices were found")
    query(url, "SELECT gpu_configuration('empty', 'nvidia')")
    assert query(url, "SELECT * FROM empty") == []
    with pytest.raises(psycopg.errors.DuplicateTable):
        query(url, "SELECT gpu_configuration('empty', 'nvidia')")
    for name in (None, "", ".t", "x" * 64):
        with pytest.raises(psycopg.Error, match="cannot name a table"):
            query(url, "SELECT gpu_configuration(%s, 'nvidia')", name)


def test_a_failure_fails_the_query_and_leaves_no_table(url, driver):
    with pytest.raises(psycopg.Error, match="unknown source 'my_table'"):
        query(url, "SELECT * FROM gpu_configuration('my_table')")
    driver.fail()
    with pytest.raises(psycopg.Error, match=r"localhost: nvidia-smi failed .* version mismatch"):
        query(url, "SELECT gpu_configuration('t', 'nvidia')")
    assert query(url, "SELECT to_regclass('t')") == [(None,)]


def test_installing_again_sets_the_python_and_the_deadline(url, driver):
    python = tensorflow_python(
        driver.folder / "it's $HOME {é}", fault="import time; time.sleep(600)"
    )
    install(url, str(python), 2)
    with pytest.raises(psycopg.Error, match="localhost: TensorFlow timed out after 2 s"):
        query(url, "SELECT * FROM gpu_configuration()")


def test_any_account_may_call_it_in_any_schema_but_not_install_it(database, driver):
    schema = '"My%{}\'s"'
    query(database, f"CREATE SCHEMA {schema}; GRANT ALL ON SCHEMA {schema} TO PUBLIC")
    query(database, "CREATE ROLE analyst LOGIN")
    theirs = database.replace("postgres@", "analyst@")
    with pytest.raises(GanglyError, match="only a superuser"):
        install(theirs, None, None)
    install(f"{database}&options=-csearch_path%3D%22My%25%7B%7D's%22", None, None)
    assert query(theirs, f"SELECT * FROM {schema}.gpu_configuration()") == ROWS


def test_madlibs_own_function_is_never_replaced(database):
    query(database, "CREATE FUNCTION gpu_configuration(text, text) RETURNS void LANGUAGE sql AS ''")
    with pytest.raises(GanglyError, match="is not gangly's"):
        install(database, None, None)


def test_greenplum_is_asked_once_on_each_host_of_a_primary_segment(database, driver):
    """On PostgreSQL, with an imitation of Greenplum's catalogue after a failover."""
    query(
        database,
        """
        SET allow_system_table_mods = on;
        CREATE TABLE pg_catalog.gp_segment_configuration (content int2, role "char", hostname text);
        INSERT INTO gp_segment_configuration VALUES
            (-1, 'p', 'master'), (-1, 'm', 'standby'), (3, 'p', 'sdw1'), (2, 'p', 'sdw1'),
            (0, 'p', 'sdw2'), (1, 'p', 'sdw2'), (0, 'm', 'sdw1'), (2, 'm', 'mirrors');
        CREATE TABLE segments AS SELECT generate_series(0, 3) AS gp_segment_id;
        CREATE FUNCTION gp_dist_random(text) RETURNS SETOF segments LANGUAGE sql AS 'TABLE segments'
        """,
    )
    install(database, None, None)
    calls = driver.folder / "calls"
    calls.touch()
    calls.chmod(0o666)
    tensorflow_python(driver.folder, *LINES, fault=f"open('{calls}', 'a').write('.')")
    query(database, "CREATE TABLE gpu_resources AS SELECT * FROM gpu_configuration()")
    expected = [(host, line) for host in ("sdw1", "sdw2") for line in LINES]
    assert query(database, "TABLE gpu_resources") == expected
    assert calls.read_text() == ".."
    query(database, "DELETE FROM segments WHERE gp_segment_id = 2")
    with pytest.raises(psycopg.Error, match="gpu_configuration: sdw1: no answer\n"):
        query(database, "SELECT * FROM gpu_configuration()")


def test_the_stored_probe_suits_python_38(smi):
    function = f"def probe(source):\n{textwrap.indent(stored_probe.body(None, None), '    ')}"
    command = [lab.environment("py38") / "python", "-I", "-"]
    program = f"{function}\nprint(probe('nvidia'))".encode()
    answer = subprocess.check_output(command, input=program, env=smi.environ())
    assert len(json.loads(answer)["gpus"]) == 4
