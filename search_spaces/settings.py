"""A space's settings: each is fixed, a list of choices, or a range."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, Literal, Self, get_args

from pydantic import TypeAdapter, ValidationError, confloat, conint, model_validator

from search_spaces.architecture import MAX_BLOCKS, MAX_LAYERS, Channels, HeadKind
from search_spaces.documents import Value
from search_spaces.errors import suggest
from search_spaces.layers import Join, LayerKind

Scalar = bool | int | float | str


class Range(Value):
    """Whole numbers for settings that count something, and real ones otherwise. Both ends are included."""

    low: float
    high: float
    log: bool = False
    step: int = 1
    whole: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g}).")
        if self.log and (self.low <= 0 or self.step != 1):
            raise ValueError("a range with log needs a low above 0, and takes no step.")
        if self.step < 1 or (self.step > 1 and (not self.whole or (self.high - self.low) % self.step)):
            raise ValueError("step is for whole numbers, and must lead from low to high.")
        return self

    def at(self, position: float) -> int | float:
        """The value `position` of the way from low to high."""
        margin = self.step / 2 if self.whole else 0  # Gives the two ends as much room as the others.
        low, high = self.low - margin, self.high + margin
        value = low * (high / low) ** position if self.log else low + (high - low) * position
        if self.whole:
            value = self.low + round((value - self.low) / self.step) * self.step
        value = min(max(value, self.low), self.high)
        return int(value) if self.whole else value

    def position(self, value: float) -> float:
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low) or 1)


Variable = Range | tuple[Scalar, ...]
Setting = Scalar | Variable


def draw(variable: Variable, random: Random) -> Scalar:
    return variable.at(random.random()) if isinstance(variable, Range) else random.choice(variable)


def nudge(variable: Variable, value: Scalar, random: Random) -> Scalar:
    """A value near `value`."""
    if isinstance(variable, Range):
        return variable.at(variable.position(float(value)) + random.gauss(0, 0.25))
    return random.choice(variable)


def usual_value(variable: Variable, position: float = 0.5) -> Scalar:
    """For a variable that is left open: its first choice, or a place in its range."""
    return variable.at(position) if isinstance(variable, Range) else variable[0]


def values_of(setting: Setting) -> Sequence[Any]:
    """All values of a setting that is not a range of real numbers."""
    if isinstance(setting, Range):
        return range(int(setting.low), int(setting.high) + 1, setting.step)
    return setting if isinstance(setting, tuple) else (setting,)


def allows(variable: Variable, value: Scalar) -> bool:
    if isinstance(variable, Range) and not variable.whole:
        return not isinstance(value, str) and variable.low <= value <= variable.high
    return value in values_of(variable)


KnownSettings = dict[str, tuple[Any, Scalar | None]]
"""Each setting's type and default."""

NETWORK_SETTINGS: KnownSettings = {
    "layer": (LayerKind, "conv-relu"),
    "head": (HeadKind, "flatten"),
    "blocks": (conint(ge=1, le=MAX_BLOCKS), 3),
    "last_transition": (bool, True),
    "stem_channels": (Channels, 64),
    "stem_kernel": (conint(ge=1, le=16), None),
    "stem_stride": (conint(ge=1, le=8), 1),
    "output_stride": (conint(ge=1), None),
    "stem_pool": (bool, False),
    "macs": (confloat(ge=1e4, le=1e12), None),
    "width_multiple": (conint(ge=1, le=128), None),
}

BLOCK_SETTINGS: KnownSettings = {
    "wiring": (str, "rule"),
    "near": (conint(ge=1, le=MAX_LAYERS), 2),
    "gap": (confloat(ge=1), None),
    "spread": (confloat(ge=1), 1.0),
    "period": (conint(ge=1), 1),
    "far": (conint(ge=0, le=MAX_LAYERS), 0),
    "input": (bool, False),
    "layers": (conint(ge=1, le=MAX_LAYERS), 4),
    "growth": (Channels, 32),
    "widening": (confloat(ge=1, le=4), 1.0),
    "bottleneck": (conint(ge=0, le=8), 0),
    "compression": (confloat(gt=0, le=2), 0.5),
    "transition": (Channels, None),
    "pool": (bool, False),
    "join": (Join, "concat"),
    "layer": (LayerKind, None),
}


def defaults(known: KnownSettings) -> dict[str, Any]:
    return {key: default for key, (_, default) in known.items()}


def parse_settings(table: Any, known: KnownSettings) -> dict[str, Setting]:
    """A table of a space's file, checked against the types in `known`."""
    if not isinstance(table, dict):
        raise ValueError("it must be a table of settings.")
    for key in table.keys() - known.keys():
        elsewhere = "[network]" if key in NETWORK_SETTINGS else "a table of blocks" * (key in BLOCK_SETTINGS)
        raise ValueError(
            f"unknown key '{key}'. " + (f"It belongs in {elsewhere}." if elsewhere else suggest(key, known))
        )
    return {key: _parse_setting(key, written, known[key][0]) for key, written in table.items()}


def _parse_setting(key: str, written: Any, kind: Any) -> Setting:
    adapter = TypeAdapter(kind)

    def checked(value: Any) -> Scalar:
        try:
            scalar: Scalar = adapter.validate_python(value, strict=True)
        except ValidationError as error:
            is_name = getattr(kind, "__origin__", None) is Literal
            cure = suggest(str(value), get_args(kind)) if is_name else f"{error.errors()[0]['msg']}."
            raise ValueError(f"{key} cannot be {value!r}. {cure}") from None
        return scalar

    if isinstance(written, list | tuple):
        if not written:
            raise ValueError(f"{key} is an empty list. Give it at least one value.")
        choices = tuple(map(checked, written))
        return choices if len(set(choices)) > 1 else choices[0]
    if not isinstance(written, dict):
        return checked(written)
    whole = adapter.json_schema().get("type") == "integer"
    span = Range.parse(written | {"whole": whole}, key)
    low, _ = (checked(int(end) if whole and end.is_integer() else end) for end in (span.low, span.high))
    return span if span.low < span.high else low
