"""What lets one description of an option serve both a Python call and a command."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps


@dataclass(frozen=True)
class Help:
    """Makes a parameter an option of the command too. There it has the first type of its union."""

    text: str
    panel: str | None = None
    metavar: str | None = None
    flag: str | None = None
    """By default the parameter's name. Several are parted by spaces."""
    is_argument: bool = False


def with_options_of[**P, Request, Result](
    request: Callable[P, Request],
) -> Callable[[Callable[[Request], Result]], Callable[P, Result]]:
    """Turn a function of a request into one of the request's fields, for callers, editors and type checkers alike."""

    def decorate(work: Callable[[Request], Result]) -> Callable[P, Result]:
        @wraps(work)
        def call(*arguments: P.args, **options: P.kwargs) -> Result:
            return work(request(*arguments, **options))

        returned = inspect.signature(work).return_annotation
        call.__signature__ = inspect.signature(request).replace(return_annotation=returned)  # type: ignore[attr-defined]
        return call

    return decorate
