"""`gangly init`"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from gangly._cli.console import printable, say, show
from gangly._model.errors import GanglyError

_PACKAGE = Path(__file__).parents[2]
_FIRST = "hello"


def _examples() -> dict[str, Path]:
    packaged = _PACKAGE / "_examples"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "examples"  # a checkout
    return {path.name: path for path in sorted(folder.iterdir()) if (path / "job.yaml").is_file()}


@click.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
@click.option(
    "--example",
    "--framework",
    type=click.Choice(list(_examples()), case_sensitive=False),
    default=_FIRST,
    help=f"{_FIRST}, the default, needs only Python; the others need their framework.",
)
def init(folder: Path, example: str) -> None:
    """Write a small training and its job file into FOLDER, to run or to start from.

    \b
      gangly init
      gangly init my-project --example pytorch
    """
    sources = sorted(path for path in _examples()[example].iterdir() if path.is_file())
    taken = [source.name for source in sources if (folder / source.name).exists()]
    if taken:
        raise GanglyError(
            f"{folder} already has {', '.join(taken)}, so nothing was written. "
            "Name a new folder: gangly init example"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sources:
            with (folder / source.name).open("xb") as file:
                file.write(source.read_bytes())
            show(printable(str(folder / source.name)))
    except OSError as error:
        raise GanglyError(f"could not write the example: {error}") from error
    say(f"now: gangly run {shlex.quote(str(folder / 'job.yaml'))}")
