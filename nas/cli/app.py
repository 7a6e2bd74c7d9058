"""Running commands: errors become one message and an exit status."""

import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import typer

from nas.errors import TrainingError
from search_spaces.errors import InputError


def run(*commands: Callable[..., None]) -> None:
    """One command on its own, or several under their names."""
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,  # Those tracebacks show local variables, and so a password.
        no_args_is_help=len(commands) > 1,
        help="Search the wirings between DenseNet and ShortNet." if len(commands) > 1 else None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        app.command()(command)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _stop)
    try:
        app()
    except InputError as error:
        _fail(error, 2)
    except (TrainingError, OSError) as error:
        _fail(error, 1)
    except _Stopped as stopped:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(128 + stopped.args[0])


class _Stopped(BaseException):
    """Unwinds the stack, so that leases are given back and half-written files removed."""


def _stop(number: int, _: Any) -> NoReturn:
    raise _Stopped(number)


def _fail(error: Exception, status: int) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(status)
