"""Installs `gpu_configuration` in PostgreSQL or Greenplum, in SQL that PostgreSQL 9.4 knew."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gangly._gpus.sql import stored_probe
from gangly._gpus.sql.postgres import is_postgres, transaction
from gangly._model.errors import GanglyError

if TYPE_CHECKING:
    from psycopg import Cursor

_MARK = "Installed by gangly gpus --install-sql"

_ONE_HOST = """
    hosts[0] := 'localhost';
    answers[0] := {schema}.gangly_gpu_probe(kind);
    chosen := ARRAY[0];
"""
# A function in the select list of gp_dist_random('gp_id') runs once on each primary segment.
_SEGMENT_HOSTS = """
    FOR item IN
        SELECT c.hostname AS host, min(c.content)::integer AS segment
        FROM pg_catalog.gp_segment_configuration c
        WHERE c.role = 'p' AND c.content >= 0
        GROUP BY c.hostname ORDER BY c.hostname
    LOOP
        hosts[item.segment] := item.host;
        chosen := chosen || item.segment;
    END LOOP;
    FOR item IN EXECUTE format(
        'SELECT gp_segment_id AS segment, %s.gangly_gpu_probe(%L) AS answer'
        ' FROM gp_dist_random(''gp_id'') WHERE gp_segment_id = ANY (%L::integer[])',
        {schema_text}, kind, chosen)
    LOOP
        answers[item.segment] := item.answer;
    END LOOP;
"""
_ROWS = """
DECLARE
    kind text := coalesce(nullif(lower(btrim(source)), ''), 'tensorflow');
    chosen integer[] := ARRAY[]::integer[];
    hosts text[];
    answers text[];
    failures text[];
    item record;
    place integer;
BEGIN
    IF kind NOT IN ('nvidia', 'tensorflow') THEN
        RAISE 'gpu_configuration: unknown source %', quote_literal(source) USING HINT =
            'The sources are nvidia and tensorflow. '
            'To create a table, call gpu_configuration(output_table, source).';
    END IF;
    {asking}
    FOREACH place IN ARRAY chosen LOOP
        IF answers[place]::json -> 'gpus' IS NULL THEN
            failures := failures || (
                hosts[place] || ': ' || coalesce(answers[place]::json ->> 'failure', 'no answer'));
        END IF;
    END LOOP;
    IF failures IS NOT NULL THEN
        RAISE 'gpu_configuration: %', array_to_string(failures, '; ');
    END IF;
    FOREACH place IN ARRAY chosen LOOP
        RETURN QUERY SELECT hosts[place], json_array_elements_text(answers[place]::json -> 'gpus');
    END LOOP;
END
"""
_TABLE = """
DECLARE
    dot integer := strpos(output_table, '.');
    head text := CASE WHEN dot > 0 THEN left(output_table, dot - 1) END;
    tail text := substr(output_table, dot + 1);
    target text := concat_ws('.', quote_ident(head), quote_ident(tail));
    hosts text[];
    descriptions text[];
BEGIN
    IF tail IS NULL OR '' IN (btrim(head), btrim(tail))
        OR greatest(octet_length(head), octet_length(tail)) > 63
    THEN
        RAISE 'gpu_configuration: % cannot name a table', quote_nullable(output_table)
            USING HINT = 'Use 1 to 63 bytes.';
    END IF;
    EXECUTE format('CREATE TABLE %s (hostname text, gpu_descr text)', target);
    SELECT array_agg(g.hostname), array_agg(g.gpu_descr) INTO hosts, descriptions
    FROM {schema}.gpu_configuration(source) g;
    EXECUTE format('INSERT INTO %s SELECT unnest(%L::text[]), unnest(%L::text[])',
        CASE WHEN dot > 0 THEN target ELSE format('%I.%s', current_schema(), target) END,
        hosts, descriptions);
END
"""
_FACTS = """
SELECT current_schema(), quote_ident(current_schema()),
    quote_literal(quote_ident(current_schema())),
    to_regclass('pg_catalog.gp_segment_configuration') IS NOT NULL,
    EXISTS (SELECT 1 FROM pg_attribute
            WHERE attrelid = 'pg_proc'::regclass AND attname = 'proexeclocation')
"""
_NAMESAKES = """
SELECT p.oid::regprocedure::text FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE n.nspname = current_schema() AND p.proname IN ('gpu_configuration', 'gangly_gpu_probe')
    AND obj_description(p.oid, 'pg_proc') IS DISTINCT FROM %s
"""


def install(url: str, python: str | None, seconds: float | None) -> str:
    """Returns the schema that received the functions."""
    if not is_postgres(url):
        raise GanglyError(
            "--install-sql needs PostgreSQL or Greenplum: postgresql://USER@HOST/NAME"
        )
    with transaction(url) as cursor:
        [[name, schema, schema_text, segmented, placeable]] = cursor.execute(_FACTS)
        if name is None:
            raise GanglyError("the search_path names no schema that exists; create one")
        if other := cursor.execute(_NAMESAKES, [_MARK]).fetchone():
            raise GanglyError(
                f"{other[0]} exists in the schema {schema} and is not gangly's; to install in "
                "another, add ?options=-csearch_path%3DSCHEMA to the URL"
            )
        _enable_python(cursor)
        asking = _SEGMENT_HOSTS if segmented else _ONE_HOST
        # Without this, CREATE TABLE AS runs the function in a process that cannot reach segments.
        placement = "EXECUTE ON INITPLAN" if placeable else ""
        _create(
            cursor,
            f"{schema}.gangly_gpu_probe(source text)",
            "RETURNS text LANGUAGE plpython3u STRICT",
            stored_probe.body(python, seconds),
        )
        _create(
            cursor,
            f"{schema}.gpu_configuration(source text DEFAULT 'tensorflow')",
            f"RETURNS TABLE (hostname text, gpu_descr text) LANGUAGE plpgsql {placement}",
            _ROWS.format(asking=asking.format(schema=schema, schema_text=schema_text)),
        )
        _create(
            cursor,
            f"{schema}.gpu_configuration(output_table text, source text)",
            "RETURNS void LANGUAGE plpgsql",
            _TABLE.format(schema=schema),
        )
    return str(name)


def _enable_python(cursor: Cursor[Any]) -> None:
    [[superuser]] = cursor.execute("SELECT current_setting('is_superuser')::boolean")
    if not superuser:
        raise GanglyError("only a superuser can create a PL/Python function; connect as one")
    if cursor.execute("SELECT 1 FROM pg_language WHERE lanname = 'plpython3u'").fetchone():
        return
    available = "SELECT 1 FROM pg_available_extensions WHERE name = 'plpython3u'"
    if not cursor.execute(available).fetchone():
        raise GanglyError(
            "the server lacks PL/Python 3; install it there (on Debian, postgresql-plpython3-N)"
        )
    cursor.execute("CREATE EXTENSION plpython3u")


def _create(cursor: Cursor[Any], signature: str, traits: str, body: str) -> None:
    from psycopg.sql import SQL, Literal

    cursor.execute(SQL(f"CREATE OR REPLACE FUNCTION {signature} {traits} AS ") + Literal(body))
    bare = signature.replace(" DEFAULT 'tensorflow')", ")")
    cursor.execute(SQL(f"COMMENT ON FUNCTION {bare} IS ") + Literal(_MARK))
