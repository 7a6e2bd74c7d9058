"""A function's described parameters as Typer's options."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from types import UnionType
from typing import Annotated, Any, ForwardRef, Union, get_args, get_origin

from typer import Argument, Option

from nas.workflows.calls import Help


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Parameters without a `Help` are for Python alone, and keep their defaults."""

    @wraps(function, updated=())
    def command(**given: Any) -> None:
        function(**{name: value for name, value in given.items() if value is not None})

    described = [
        each for each in inspect.signature(function).parameters.values() if get_origin(each.annotation) is Annotated
    ]
    # Typer shows its panels in the order in which it meets them.
    parameters = [_for_typer(each) for each in sorted(described, key=lambda each: _is_shared(each.annotation))]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _is_shared(annotation: Any) -> bool:
    return get_args(annotation)[1].panel in ("Data", "Machine")


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, described = get_args(parameter.annotation)
    assert isinstance(described, Help)
    shown: dict[str, Any] = {"help": described.text, "metavar": described.metavar, "rich_help_panel": described.panel}
    flags = (described.flag or f"--{parameter.name.replace('_', '-')}").split()
    option = Argument(**shown) if described.is_argument else Option(*flags, **shown)
    default = None if parameter.default == () else parameter.default
    return parameter.replace(kind=parameter.KEYWORD_ONLY, default=default, annotation=Annotated[_first(kind), option])


def _first(kind: Any) -> Any:
    if get_origin(kind) is Sequence:
        return list[_first(get_args(kind)[0])]  # type: ignore[misc]
    if isinstance(kind, str | ForwardRef):  # A union with a class that is too slow to import.
        return str
    return _first(get_args(kind)[0]) if get_origin(kind) in (Union, UnionType) else kind
