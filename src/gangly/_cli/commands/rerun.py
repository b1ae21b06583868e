"""`gangly rerun`"""

from __future__ import annotations

from collections.abc import Iterator

import click

from gangly._cli.console import json_option, say
from gangly._cli.watching import launch
from gangly._client.client import Client
from gangly._model.run import Run


@click.command()
@click.argument("run")
@click.option("--resume", is_flag=True, help="Use the earlier run's checkpoint folder.")
@click.option("-d", "--detach", is_flag=True, help="Print the new run's id and return.")
@json_option
@click.pass_context
def rerun(ctx: click.Context, run: str, resume: bool, detach: bool, as_json: bool) -> None:
    """Run a job again under a new id, with the code as it was frozen.

    It gets your present environment, and a job without `code` gets today's files.

    \b
      gangly rerun last --resume
    """
    client = Client(_may_fork=True)

    def again() -> Iterator[Run]:
        new = client.rerun(run, resume=resume)
        for note in new.notes:
            say(note, prefix=False)
        yield new

    ctx.exit(launch(client, again(), detach=detach, as_json=as_json))
