"""What `show` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from nas.cli.display import print_table, say
from nas.system.wording import counted
from search_spaces.architecture import Architecture
from search_spaces.shapes import Shape


def show_costs(described: Sequence[Mapping[str, Any]], num_classes: int, shape: Shape) -> None:
    rows = [
        {
            "name": each["name"],
            "parameters": f"{each['params']:,}",
            "MACs": f"{each['macs']:,}",
            "activations MiB": f"{each['activation_bytes'] / 2**20:.2f}",
            "traffic MiB": f"{each['traffic_bytes'] / 2**20:.2f}",
        }
        for each in described
    ]
    print_table(f"For one {shape.label} image and {num_classes} classes", rows)


def show_wiring(architecture: Architecture) -> None:
    stem = architecture.stem
    say(f"Layers: {architecture.layer}. Head: {architecture.head}.")
    pool = ", max pool" * stem.pool
    say(f"Stem: {stem.kernel}×{stem.kernel} to {stem.channels} channels, stride {stem.stride}{pool}.")
    say("Each row is a reader, with a mark and a number for each node that it reads. Node 0 is the block's input.")
    for number, block in enumerate(architecture.blocks, 1):
        say()
        say(f"Block {number}: {counted(block.layers, 'layer')}, {block.description}")
        for reader, sources in enumerate(block.sources, 1):
            marks = " ".join("■" if node in sources else "·" for node in range(reader))
            say(f"{reader:>5}  {marks:<{2 * block.layers + 1}}  {' '.join(map(str, sources))}")
