"""A real PostgreSQL with PL/Python, which listens only on a Unix socket."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support import missing
from tests.support.waiting import until


class Postgres:
    """The server finds programs first in `bin`, which is for a test to make."""

    def __init__(self):
        found = glob.glob("/usr/share/postgresql/*/extension/plpython3u.control")
        if os.geteuid() or not found:
            missing("needs root, and Debian's postgresql and postgresql-plpython3")
        programs = Path("/usr/lib/postgresql", Path(max(found)).parts[4], "bin")
        self.folder = Path(tempfile.mkdtemp(prefix="gangly-pg-"))
        self.bin, self._count = self.folder / "bin", 0
        shutil.chown(self.folder, "postgres")
        account = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        environ = {"PATH": f"{self.bin}:/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
        options = {"cwd": self.folder, "env": environ, "stdout": subprocess.DEVNULL}
        initdb = [programs / "initdb", "--no-sync", "--auth=trust", "data"]
        subprocess.run([*account, *initdb], check=True, **options)
        server = [programs / "postgres", "-D", "data", "-F", "-h", "", "-k", self.folder]
        self._server = subprocess.Popen([*account, *server], stderr=subprocess.STDOUT, **options)
        ready = [programs / "pg_isready", "-q", "-h", self.folder]
        until(lambda: self._server.poll() or not subprocess.run(ready, **options).returncode)
        assert self._server.poll() is None

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@/{database}?host={self.folder}&port=5432"

    def new_database(self):
        self._count += 1
        query(self.url("postgres"), f"CREATE DATABASE test{self._count}")
        return self.url(f"test{self._count}")

    def close(self):
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()
        shutil.rmtree(self.folder)


def query(url, statement, *values):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None
