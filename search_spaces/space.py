"""A space: the settings that vary, and the architecture that each choice of them gives."""

import dataclasses
import math
import tomllib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from search_spaces.architecture import MAX_BLOCKS, MAX_STEM_STRIDE, Architecture, Block
from search_spaces.assembly import assemble
from search_spaces.costs import count_costs
from search_spaces.documents import Document
from search_spaces.equal_cost import scale_to_macs
from search_spaces.errors import InputError, look_up, suggest
from search_spaces.file_kinds import expecting
from search_spaces.outside import is_library_model, names_outside_model
from search_spaces.presets import PRESETS
from search_spaces.settings import (
    BLOCK_SETTINGS,
    NETWORK_SETTINGS,
    Range,
    Scalar,
    Setting,
    Variable,
    allows,
    defaults,
    draw,
    nudge,
    parse_settings,
    usual_value,
    values_of,
)
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.widths import fit_factor
from search_spaces.wiring import FAMILIES, INTERPOLATIONS, Rule, Wiring, WiringRule, wire

Params = dict[str, Scalar]
"""A value for each variable, under names such as `blocks`, `growth` (all blocks) or `block2.gap`."""

BUILT_IN_SPACES = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

_MACS_TOLERANCE = 0.03
RULE_SETTINGS = tuple(field.name for field in dataclasses.fields(Rule))
_BlockTable = Annotated[dict[str, Setting], BeforeValidator(lambda table: parse_settings(table, BLOCK_SETTINGS))]
_NetworkTable = Annotated[dict[str, Setting], BeforeValidator(lambda table: parse_settings(table, NETWORK_SETTINGS))]


class Space(Document):
    name: str = ""
    pins: tuple[str | Params, ...] = ("baseline-43", "shortnet1-43", "shortnet2-43")
    """Each is an ARCH, or a member of the space: its `name`, and values for settings that vary."""
    at_macs: float | None = Field(None, gt=0)
    """The one cost to which every architecture is brought, at the images' own size."""
    interpolations: bool = False
    half_resolution: bool = False
    """Whether a search on a CPU and built-in data may train at half resolution by default."""
    scale_stride: bool = False
    """Whether the stem's stride grows with images larger than 32×32."""
    network: _NetworkTable = Field(default_factory=dict)
    all_blocks: _BlockTable = Field(default_factory=dict)
    each_block: _BlockTable = Field(default_factory=dict)
    block: dict[Annotated[int, Field(ge=1, le=MAX_BLOCKS)], _BlockTable] = Field(default_factory=dict)
    rules: dict[str, dict[int, Wiring]] = Field(default_factory=dict)
    """Users' own rules, written out for each number of layers, so that a stored space needs no code."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if not (self.network or self.all_blocks or self.each_block or self.block):
            raise ValueError("it has no settings. Give a table such as [each_block] with what should vary.")
        for key in self.all_blocks.keys() & self.each_block.keys():
            raise ValueError(f"{key} is in both all_blocks and each_block. Keep one.")
        if "layer" in self.network and "layer" in self.all_blocks:
            raise ValueError("layer is in both network and all_blocks. Keep one.")
        if {"stem_stride", "output_stride"} <= self.network.keys():
            raise ValueError("output_stride sets the stem's stride. Leave it or stem_stride out.")
        if "width_multiple" in self.network and "macs" not in self.network:
            raise ValueError("width_multiple rounds the widths that macs scales. Give macs too, or leave it out.")
        if max(self.block, default=0) > self._most_blocks:
            raise ValueError(f"there is a block.{max(self.block)}, but network.blocks is {self._most_blocks} at most.")
        for member in self._members:
            self._check_member(member)
        return self

    def _check_member(self, member: Params) -> None:
        if not (name := member.get("name")) or not isinstance(name, str) or name in PRESETS:
            raise ValueError("pins: a table needs a name, and not a preset's.")
        for key in member.keys() - {"name"}:
            if not (meant := [own for own in self.variables if key in (own, _unqualified(own))]):
                raise ValueError(f"pins: {name}: '{key}' is not a setting that varies. {suggest(key, self.variables)}")
            if not all(allows(self.variables[own], member[key]) for own in meant):
                raise ValueError(f"pins: {name}: {key} cannot be {member[key]!r} in this space.")

    @property
    def named_pins(self) -> tuple[str, ...]:
        """Those that are not members of the space."""
        return tuple(pin for pin in self.pins if isinstance(pin, str))

    @property
    def identity(self) -> dict[str, Any]:
        """Equal for spaces that hold the same graphs and proportions."""
        return self.model_dump(exclude={"name", "pins", "format", "at_macs"})

    def as_stored(self) -> Self:
        """A study has its pins in full, and must hold no path."""
        return self.model_copy(update={"pins": self._members})

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Every choice has a value for all of them, also for blocks that it turns out not to have."""
        named = dict(self.network)
        for number in range(1, self._most_blocks + 1):
            named |= dict(self._block_table(number).values())
        return {name: setting for name, setting in named.items() if isinstance(setting, Range | tuple)}

    def draw(self, random: Random) -> Params:
        return {name: draw(variable, random) for name, variable in self.variables.items()}

    def log_prior(self, params: Params) -> float:
        """Up to a constant. A choice that is listed twice is twice as likely."""
        lists = {name: variable for name, variable in self.variables.items() if isinstance(variable, tuple)}
        return sum(math.log(choices.count(params[name]) / len(choices)) for name, choices in lists.items())

    def mutate(self, params: Params, random: Random) -> Params:
        """A neighbour, with a few settings moved."""
        count = min(len(self.variables), 1 + int(random.expovariate(0.4)))
        moved = random.sample(list(self.variables), count)
        return params | {name: nudge(self.variables[name], params[name], random) for name in moved}

    def build(
        self,
        params: Mapping[str, Scalar],
        image: Shape = CIFAR_SHAPE,
        num_classes: int = 10,
        *,
        rule: Rule | None = None,
    ) -> Architecture:
        """The architecture that `params` stand for. `rule` takes the place of every block's wiring."""
        network: dict[str, Any] = defaults(NETWORK_SETTINGS) | {
            key: params.get(key, v) for key, v in self.network.items()
        }
        blocks = [self._block_settings(number, params) for number in range(1, network["blocks"] + 1)]
        wirings = [wire(rule, block["layers"]) if rule else self._wiring(block) for block in blocks]
        if network["output_stride"]:
            network["stem_stride"] = max(1, network["output_stride"] // 2 ** (len(blocks) - 1))
        larger = round(min(image[1:]) / CIFAR_SHAPE.height) if self.scale_stride else 1
        stride = max(1, min(larger, MAX_STEM_STRIDE // network["stem_stride"]))
        if self.at_macs:
            return scale_to_macs(assemble(network, blocks, wirings, None, stride), self.at_macs, num_classes, image)

        def share_at(width: float) -> float:
            return count_costs(assemble(network, blocks, wirings, width, 1)).macs / float(network["macs"])

        width = fit_factor(share_at, _MACS_TOLERANCE) if network["macs"] else None
        return assemble(network, blocks, wirings, width, stride)

    def rule_of(self, params: Params, number: int) -> Rule | None:
        """The six settings that `params` give a block, unless they name its wiring."""
        block = self._block_settings(number, params)
        return _rule(block) if block["wiring"] == "rule" else None

    def pinned_members(
        self, image: Shape = CIFAR_SHAPE, num_classes: int = 10
    ) -> Iterator[tuple[Architecture, Params]]:
        for member in self._members:
            params = {
                name: member.get(name, member.get(_unqualified(name), usual_value(variable)))
                for name, variable in self.variables.items()
            }
            fields = self.build(params, image, num_classes).model_dump() | {"name": member["name"]}
            yield Architecture.parse(fields, f"A pin of the space {self.name}"), params

    def path(self, image: Shape = CIFAR_SHAPE, num_classes: int = 10) -> Iterator[tuple[Architecture, Params]]:
        """The interpolations, with one wiring in all blocks. Params are empty for one outside the ranges."""
        for rule in INTERPOLATIONS if self.interpolations else ():
            wanted = dataclasses.asdict(rule) | {"wiring": "rule"}
            params: Params = {}
            for name, variable in self.variables.items():
                key = _unqualified(name)
                value = wanted.get(key)
                if value is None or not allows(variable, value):
                    value = usual_value(variable, 1 if key == "gap" else 0.5)
                params[name] = value
            architecture = self.build(params, image, num_classes, rule=rule)
            yield architecture, params if self.build(params, image, num_classes).key == architecture.key else {}

    @property
    def _members(self) -> tuple[Params, ...]:
        return tuple(pin for pin in self.pins if not isinstance(pin, str))

    @property
    def _most_blocks(self) -> int:
        return int(max(values_of(self.network.get("blocks", defaults(NETWORK_SETTINGS)["blocks"]))))

    def _block_table(self, number: int) -> dict[str, tuple[str, Any]]:
        """For each key that is set for a block, its name among the params, and its setting."""
        own = self.each_block | self.block.get(number, {})
        shared = {key: (key, setting) for key, setting in self.all_blocks.items()}
        return shared | {key: (f"block{number}.{key}", setting) for key, setting in own.items()}

    def _block_settings(self, number: int, params: Mapping[str, Scalar]) -> dict[str, Any]:
        return defaults(BLOCK_SETTINGS) | {key: params.get(*named) for key, named in self._block_table(number).items()}

    def _wiring(self, block: dict[str, Any]) -> Wiring:
        name, layers = block["wiring"], block["layers"]
        if name in self.rules:
            return self.rules[name][layers]
        return wire(_rule(block) if name == "rule" else FAMILIES[name], layers)

    def possible(self, key: str) -> set[Any]:
        """All that a block's setting of names or whole numbers can be."""
        unset = ("", BLOCK_SETTINGS[key][1])
        tables = map(self._block_table, range(1, self._most_blocks + 1))
        return {value for table in tables for value in values_of(table.get(key, unset)[1])}


def _rule(block: Mapping[str, Any]) -> Rule:
    return Rule(**{key: block[key] for key in RULE_SETTINGS})


def _unqualified(variable: str) -> str:
    """Without the block, as in block2.wiring."""
    return variable.rpartition(".")[2]


def load_space(space: str | Path, rules: Mapping[str, WiringRule] | None = None) -> Space:
    """A built-in space or a TOML file. `rules` are further names that its `wiring` settings may use."""
    path = Path(space).expanduser()
    with expecting(path, ".toml", f"a space. Give a TOML file, or one of {', '.join(BUILT_IN_SPACES)}"):
        if str(space) in BUILT_IN_SPACES or not (path.suffix.lower() == ".toml" or path.is_file()):
            path = look_up("space", str(space), BUILT_IN_SPACES)
        loaded = Space.read(path, tomllib.loads)
    rules, used = rules or {}, loaded.possible("wiring")
    known = ["rule", *FAMILIES, *rules]
    for name in used.difference(known):
        raise InputError(f"{path}: wiring cannot be '{name}'. {suggest(name, known)}")
    for name in rules.keys() - used:
        raise InputError(f"{path} never uses the rule '{name}'. Name it in a wiring setting.")
    written_out = {
        name: {
            layers: Block.parse({"sources": wire(rule, layers)}, f"The rule '{name}' for {layers} layers").sources
            for layers in sorted(loaded.possible("layers"))
        }
        for name, rule in rules.items()
    }
    for pin in loaded.named_pins:
        if names_outside_model(pin) and not is_library_model(pin):
            raise InputError(f"{path}: pins: a space's file cannot name code to run. Give --pin {pin}.")
        if not (pin in PRESETS or names_outside_model(pin) or _is_file(pin)):
            raise InputError(f"{path}: pins: '{pin}' is neither a preset nor a .json file. {suggest(pin, PRESETS)}")
    pins = tuple(str(path.parent / pin) if isinstance(pin, str) and _is_file(pin) else pin for pin in loaded.pins)
    return loaded.model_copy(update={"name": loaded.name or path.stem, "rules": written_out, "pins": pins})


def _is_file(pin: str) -> bool:
    return pin.lower().endswith(".json")
