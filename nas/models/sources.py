"""Where a model from outside gets its module: a library's list of models, or a function that the user has named."""

import ast
import hashlib
import inspect
import site
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from search_spaces.errors import InputError, suggest
from search_spaces.outside import Outside
from search_spaces.shapes import CIFAR_SHAPE, Shape

_WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")
_named_keys: dict[str, str] = {}
"""The user's own functions that a command line or call has named in this process. No others are ever imported."""


def name_model(source: str) -> Outside:
    """Only for a source from the user's command line or call, never for one that was read from a file."""
    identity = source
    if Outside.parse({"source": source, "key": ""}, source).is_own:
        with torch.random.fork_rng(devices=[]):
            module = _own_module(source, 10, CIFAR_SHAPE)
        identity += _structure(module) + _forward_code(module)
    else:
        _library_function(source)
    key = _named_keys[source] = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return Outside(source=source, key=key)


def is_named(network: Outside) -> bool:
    return not network.is_own or _named_keys.get(network.source) == network.key


def check_named(network: Outside) -> None:
    if is_named(network):
        return
    if network.source in _named_keys:
        raise InputError(
            f"{network.source} has other layers, or another forward pass, than when it was stored. "
            "Put it back as it was, and give the new version another name."
        )
    raise InputError(
        f"This needs to run {network.source}, and code runs only if you name it. "
        f"If you trust it, add --arch {network.source}, or to a search --pin {network.source}."
    )


def new_module(network: Outside, num_classes: int, shape: Shape) -> nn.Module:
    """With random weights, and nothing downloaded."""
    check_named(network)
    if network.is_own:
        return _own_module(network.source, num_classes, shape)
    with failing_as_input_error(f"{network.source} cannot be built"):
        return _library_function(network.source)(num_classes=num_classes)


@contextmanager
def failing_as_input_error(what: str) -> Iterator[None]:
    """Other people's code may raise anything."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = next(iter(str(error).strip().splitlines()), "")
        raise InputError(f"{what}: {type(error).__name__}: {cause}") from error


def _library_function(source: str) -> Callable[..., nn.Module]:
    library, _, name = source.partition(":")
    if library == "torchvision":
        from torchvision import models

        options = {"aux_logits": False, "init_weights": True} if name in _WITH_AUXILIARY_HEADS else {}
        names, function = models.list_models(models), partial(models.get_model, name, weights=None, **options)
    elif find_spec("timm"):
        import timm

        names, function = timm.list_models(), partial(timm.create_model, name, pretrained=False)
    else:
        raise InputError(f'{source} needs the timm extra: pip install ".[timm]" in the checkout.')
    if name not in names:
        raise InputError(f"{library} has no classifier '{name}'. {suggest(name, names)}")
    return function


def _own_module(source: str, num_classes: int, shape: Shape) -> nn.Module:
    module, _, name = source.partition(":")
    if module.endswith(".py"):
        raise InputError(f"Name the module without .py: {module.removesuffix('.py')}:{name}.")
    if (here := str(Path.cwd())) not in sys.path:  # As under `python -m`.
        sys.path.append(here)
    with failing_as_input_error(f"{source} cannot be imported as MODULE:FUNCTION"):
        function = getattr(import_module(module), name)
        wanted = inspect.signature(function).parameters
    offered = {"channels": shape.channels, "image_size": (shape.height, shape.width)}
    arguments = {"num_classes": num_classes} | {key: value for key, value in offered.items() if key in wanted}
    with failing_as_input_error(f"{source}({', '.join(f'{key}={value}' for key, value in arguments.items())}) failed"):
        built = function(**arguments)
    if not isinstance(built, nn.Module):
        raise InputError(f"{source} must return a torch.nn.Module, and returns {type(built).__name__}.")
    return built


def _structure(module: nn.Module) -> str:
    """Not its repr, which changes with PyTorch's version."""
    parts = [(path, type(part).__name__, getattr(part, "stride", None)) for path, part in module.named_modules()]
    sized = (each for each in module.parameters() if not nn.parameter.is_lazy(each))
    return repr([parts, [tuple(parameter.shape) for parameter in sized]])


def _forward_code(module: nn.Module) -> str:
    """Without comments and layout. Installed packages' code is left out, as it changes with their versions."""
    sources = set[str]()
    for forward in {inspect.unwrap(type(part).forward) for part in module.modules()}:
        with suppress(OSError, TypeError, SyntaxError):  # Code that was typed at a prompt has no source.
            if not inspect.getfile(forward).startswith((*site.getsitepackages(), site.getusersitepackages())):
                sources.add(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(forward)))))
    return "".join(sorted(sources))
