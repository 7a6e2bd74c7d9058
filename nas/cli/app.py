"""Running commands: errors become one message and an exit status."""

import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

import typer

from nas.cli.parameters import as_command
from nas.cli.text import printable, replace_unencodable_output
from nas.system.errors import TrainingError
from nas.system.signals import Stopped, stopping_on_signals
from search_spaces.errors import InputError


def run(*commands: Callable[..., None]) -> None:
    """One command on its own, or several under their names."""
    replace_unencodable_output()
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,  # Those tracebacks show local variables, and so a password.
        no_args_is_help=len(commands) > 1,
        help="Search the wirings between DenseNet and ShortNet." if len(commands) > 1 else None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        app.command()(as_command(command))
    try:
        with stopping_on_signals():
            app()
    except InputError as error:
        _fail(error, 2)
    except (TrainingError, OSError) as error:
        _fail(error, 1)
    except Stopped as stopped:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(128 + stopped.number)
    except Exception:  # A bug. Its message may quote a user's name too.
        print(*map(printable, traceback.format_exc().rstrip().split("\n")), sep="\n", file=sys.stderr)
        sys.exit(1)


def _fail(error: Exception, status: int) -> NoReturn:
    print(printable(f"Error: {error}"), file=sys.stderr)
    sys.exit(status)
