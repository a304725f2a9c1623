"""The entry point: finds the command, and turns errors into one message and an exit status."""

import atexit
import gc
import importlib
import pkgutil
import sys

import typer

from moot.cli import commands
from moot.cli.common import BAD_INPUT, STOPPED_EARLY
from moot.cli.process import Interrupter, on_stop_signal, prepare_output
from moot.util.errors import MootError
from moot.util.io import log_stderr
from moot.util.relaxed_gc import relaxed_gc

_LISTED_FIRST = (
    "demo",
    "run",
    "init",
    "plan",
    "register",
    "report",
    "compare",
    "tasks",
    "grade",
    "import",
    "export",
    "protocols",
)


def _command_modules() -> dict[str, str]:
    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    return {name: modules[name] for name in (*_LISTED_FIRST, *modules) if name in modules}


def _root(version: bool = typer.Option(False, "--version", help="Print moot's version.", is_eager=True)) -> None:
    """Does your team of agents beat the best single-agent use of the same budget?"""
    if version:
        from importlib.metadata import version as installed

        print(f"moot {installed('moot')}")
        raise typer.Exit


def _app(command_name: str | None) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    modules = _command_modules()
    for name in [command_name] if command_name in modules else modules:
        command = importlib.import_module(f"{commands.__name__}.{modules[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Python would spend a good part of a short command on collecting garbage as it exits.
        atexit.register(gc.freeze)
    prepare_output()
    interrupter = Interrupter()
    with on_stop_signal(interrupter), relaxed_gc():
        try:
            _run(arguments)
        except BaseException:
            # Libraries turn an interrupt into errors and statuses of their own.
            if interrupter.interrupted_at is None:
                raise
            sys.exit(STOPPED_EARLY)


def _run(arguments: list[str]) -> None:
    try:
        _app(arguments[0] if arguments else None)(arguments, prog_name="moot")
    except MootError as error:
        log_stderr(f"moot: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        log_stderr(f"moot: {error.filename}: {error.strerror}" if error.filename else f"moot: {error}")
        sys.exit(BAD_INPUT)
