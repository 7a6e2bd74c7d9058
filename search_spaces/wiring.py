"""Wirings: which nodes each reader of a block concatenates.

In a block of L layers, node 0 is the input and node j is layer j's output. Reader n is layer n, and
reader L+1 is whatever follows the block.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from search_spaces.errors import InputError

Wiring = tuple[tuple[int, ...], ...]
"""The sources of readers 1 to L+1, each in ascending order."""

WiringRule = Callable[[int, int], Iterable[int]]
"""Gives the sources of a reader, from its number and the block's number of layers."""


@dataclass(frozen=True)
class Rule:
    """The six settings whose slices are the published families."""

    near: int = 2
    gap: float | None = None
    spread: float = 1
    period: int = 1
    far: int = 0
    input: bool = False

    def __post_init__(self) -> None:
        if min(self.near, self.gap if self.gap is not None else 1, self.spread, self.period, self.far + 1) < 1:
            raise InputError(f"near, gap, spread and period must be at least 1, and far at least 0: {self}")

    def __call__(self, reader: int, layers: int) -> set[int]:
        first = 0 if self.input else 1
        distances = list(range(1, min(self.near, reader) + 1))
        if (reader - 1) % self.period == 0:
            distances += self._long_distances(reader)
        nodes = {reader - distance for distance in distances} | set(range(first, first + self.far))
        return {node for node in nodes if first <= node < reader}

    def _long_distances(self, longest: int) -> Iterator[int]:
        if self.gap is None:
            return
        total, step = self.near + self.gap, self.gap
        while total < longest + 1:
            # The allowance keeps a total such as 2 + 5 × 1.1 from falling just short of its half.
            yield math.floor(total + 0.5 + 1e-9)
            step *= self.spread
            total += step


def harmonic(reader: int, layers: int) -> set[int]:
    """HarDNet's rule. The block hands on its odd layers and its last."""
    if reader > layers:
        return {*range(1, layers, 2), layers}
    return {reader - 2**power for power in range(reader.bit_length()) if reader % 2**power == 0}


def harmonic_widths(layers: int, growth: int, widening: float) -> tuple[int, ...]:
    """HarDNet's widths: `widening` (its m) once for each factor of two in the layer's number."""
    twos = ((layer & -layer).bit_length() - 1 for layer in range(1, layers + 1))
    return tuple(2 * math.floor((growth * widening**count + 1) / 2) for count in twos)


FAMILIES: dict[str, WiringRule] = {
    "dense": Rule(gap=1),
    "parity": Rule(gap=2, far=1),
    "power-of-two": Rule(gap=2, spread=2, period=2),
    "densenet": Rule(gap=1, input=True),
    "logarithmic": Rule(gap=2, spread=2, input=True),
    "nearest-farthest": Rule(near=3, far=2, input=True),
    "chain": Rule(near=1),
    "harmonic": harmonic,
}

INTERPOLATIONS = (
    Rule(gap=1),
    Rule(gap=1.25),
    Rule(gap=1.5, far=1),
    Rule(gap=2, far=1),
    Rule(gap=2, spread=1.25, far=1),
    Rule(gap=2, spread=1.5),
    Rule(gap=2, spread=2, period=2),
    Rule(),
)
"""From the paper's dense Baseline through ShortNet1 and ShortNet2 to no long links."""


@lru_cache(maxsize=4096)
def wire(rule: WiringRule, layers: int) -> Wiring:
    """Apply a rule to a block. Reader 1 always reads the input."""
    later = (tuple(sorted(set(rule(reader, layers)))) for reader in range(2, layers + 2))
    return ((0,), *later)


def count_links(wiring: Wiring) -> int:
    return sum(map(len, wiring))


def density(wiring: Wiring) -> float:
    """The share of all possible links that a wiring has."""
    return count_links(wiring) / math.comb(len(wiring) + 1, 2)


@lru_cache(maxsize=4096)
def family_of(*wirings: Wiring) -> str | None:
    """The first published family that gives all of these graphs. A very short chain fits others too."""
    for name in ("chain", *FAMILIES):
        if all(wire(FAMILIES[name], len(wiring) - 1) == wiring for wiring in wirings):
            return name
    return None
