"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigName = Annotated[str, typer.Argument(help="A YAML file, or a preset such as quickstart.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Override config keys.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a finished run.")]
BarFile = Annotated[Path, typer.Option(metavar="FILE", help="Bars, as CSV or Parquet.")]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
