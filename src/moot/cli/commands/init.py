from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from moot.util.errors import MootError, did_you_mean
from moot.util.text import escape_controls

TEMPLATES = ("debate", "local", "sweep", "approval", "tuned", "preference")


def command(
    template: Annotated[str, typer.Argument(help=f"One of: {', '.join(TEMPLATES)}.")] = TEMPLATES[0],
    out: Annotated[Path, typer.Option(help="The file to write. It must not exist yet.")] = Path("study.yaml"),
) -> None:
    """Write a commented study file to start from."""
    if template not in TEMPLATES and Path(template).is_file():
        raise MootError(
            f"{template} is a file, and `moot init` takes the name of a template. Run `moot init` if its tasks have "
            "right answers, or `moot init preference` if they have none. Then name the file under `tasks:`."
        )
    if template not in TEMPLATES:
        raise MootError(
            f"There is no template {template!r}. {did_you_mean(template, TEMPLATES)} To name the file, use --out."
        )
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise MootError(f"--out: {out} should end in .yaml.")
    text = (files("moot.schema") / "templates" / f"{template}.yaml").read_text(encoding="utf-8")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise MootError(f"{out} exists already. Choose another name with --out.") from None
    print(escape_controls(f"Wrote {out}. Put in your own tasks and model, then see what it will cost: moot plan {out}"))
