"""Stores the inventory as a table, whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from gangly._gpus.sql.postgres import is_postgres, transaction
from gangly._model.errors import GanglyError
from gangly._model.gpu import COLUMNS, Gpu, flat

_SQLITE = "sqlite:///"
_LONGEST_NAME = 63  # bytes; PostgreSQL would cut a longer one short, to what may be another's name
_DEFINITION = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())


def check(url: str, name: str) -> None:
    """Refuses what can be refused before any host is asked."""
    if not is_postgres(url) and not (url.startswith(_SQLITE) and url != _SQLITE):
        raise GanglyError("the database must be postgresql://USER@HOST/NAME or sqlite:///FILE")
    for part in _parts(url, name):
        if not part.strip() or not part.isprintable() or len(part.encode()) > _LONGEST_NAME:
            raise GanglyError(
                f"{name[:80]!r} cannot name a table; use 1 to {_LONGEST_NAME} bytes of plain text"
            )


def store(gpus: Sequence[Gpu], url: str, name: str, *, replace: bool) -> None:
    check(url, name)
    (_in_postgres if is_postgres(url) else _in_sqlite)(gpus, url, name, replace)


def _parts(url: str, name: str) -> list[str]:
    return name.split(".", 1) if is_postgres(url) else [name]


def _exists(name: str) -> GanglyError:
    return GanglyError(f"the table {name!r} exists; choose another name, or add --replace")


def _in_postgres(gpus: Sequence[Gpu], url: str, name: str, replace: bool) -> None:
    with transaction(url) as cursor:
        from psycopg import errors, sql

        parts = _parts(url, name)
        if len(parts) == 1:  # else DROP could find a namesake further along the search path
            [[schema]] = cursor.execute("SELECT current_schema()")
            parts = [schema, name] if schema else parts
        table = sql.Identifier(*parts)
        if replace:
            cursor.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(table))
        try:
            cursor.execute(sql.SQL("CREATE TABLE {} ({})").format(table, sql.SQL(_DEFINITION)))
        except errors.DuplicateTable:
            raise _exists(name) from None
        with cursor.copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
            for gpu in gpus:
                copy.write_row(flat(gpu))


def _in_sqlite(gpus: Sequence[Gpu], url: str, name: str, replace: bool) -> None:
    import sqlite3

    path = os.path.abspath(os.path.expanduser(url.removeprefix(_SQLITE)))
    table = '"{}"'.format(name.replace('"', '""'))
    taken = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
    try:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            if database.execute(taken, [name]).fetchone():
                if not replace:
                    raise _exists(name)
                database.execute(f"DROP TABLE {table}")
            database.execute(f"CREATE TABLE {table} ({_DEFINITION})")
            marks = ", ".join("?" * len(COLUMNS))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", map(flat, gpus))
    except sqlite3.Error as error:
        raise GanglyError(f"{path}: {error}") from error
