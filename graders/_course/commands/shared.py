"""The arguments and the output that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The course's folder.")]
Zip = Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="A zip to write.")]


def flag(name: str, text: str) -> Any:
    return typer.Option(False, name, help=text)


def say(*lines: str) -> None:
    """Students chose some of these words, so control characters do not reach the terminal."""
    for line in lines:
        typer.echo("".join(char if char.isprintable() else " " for char in line))


def save(data: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
