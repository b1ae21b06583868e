"""`gangly ls` and `gangly status`"""

from __future__ import annotations

import click

from gangly._cli import views
from gangly._cli.console import json_option, on_option, say, show, show_json
from gangly._client.client import Client

_ROWS = 50


@click.command()
@click.option("-a", "--all", "everything", is_flag=True, help="Include removed runs.")
@click.option("--all-users", is_flag=True, help="Include others' waiting and running runs.")
@click.option(
    "--on", metavar="TARGET", help="Only that target's, with jobs that the history lacks."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 2**31),
    metavar="N",
    help=f"Only the newest N. Default: {_ROWS}, or all with --json.",
)
@json_option
def ls(everything: bool, all_users: bool, on: str | None, limit: int | None, as_json: bool) -> None:
    """List runs, newest first."""
    client = Client(_tell=say)
    if as_json:
        runs = client.ls(all=everything, all_users=all_users, limit=limit, on=on)
        show_json([views.brief_json(run) for run in runs])
        return
    rows = limit or _ROWS
    runs = client.ls(all=everything, all_users=all_users, limit=rows + 1, on=on)
    if runs:
        show(views.run_table(runs[:rows], users=all_users))
    else:
        say("no runs. `gangly init` writes a job to try.")
    if len(runs) > rows and limit is None:
        say(f"these are the newest {rows}; --limit shows more")


@click.command()
@click.argument("run")
@on_option
@json_option
def status(run: str, on: str | None, as_json: bool) -> None:
    """Show one run and its replicas."""
    found = Client().status(run, on=on)
    if as_json:
        show_json(views.full_json(found))
    else:
        show(views.run_page(found))
