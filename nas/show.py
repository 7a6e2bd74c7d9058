"""The `show` command."""

import json
from typing import Annotated

from typer import Argument, Option

import nas
from nas.cli.app import run
from nas.cli.display import print_table, say
from nas.data.catalog import BUILT_IN, CATALOG, DIGIT_CLASSES, DIGITS_SIZE, NATIVE_SIZE
from search_spaces.errors import look_up


def show(
    arch: Annotated[
        str | None, Argument(metavar="[ARCH]", help="A preset or JSON file. Without it, all presets.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="As JSON, which is also an architecture's file.")] = False,
    dataset: Annotated[str, Option(help="The built-in data whose classes and size the costs are for.")] = "cifar10",
    num_classes: Annotated[int | None, Option("--classes", help="By default the data's.")] = None,
    image_size: Annotated[int | None, Option(help="By default the data's.")] = None,
) -> None:
    """Show an architecture's wiring and costs, or list the presets."""
    from search_spaces.presets import PRESETS, resolve_architecture
    from search_spaces.wiring import count_links, family_of

    public = look_up("data set", dataset, {name: CATALOG.get(name) for name in BUILT_IN})
    if num_classes is None:
        num_classes = public.num_classes if public else len(DIGIT_CLASSES)
    if image_size is None:
        image_size = NATIVE_SIZE if public or not arch else DIGITS_SIZE
    described = [nas.describe(each, num_classes, image_size) for each in ([arch] if arch else PRESETS)]
    if as_json:
        return print(json.dumps(described[0] if arch else described))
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
    print_table(f"For one {image_size}×{image_size} image and {num_classes} classes", rows)
    if not arch:
        return None
    architecture = resolve_architecture(arch)
    stem = architecture.stem
    say(f"Layers: {architecture.layer}. Head: {architecture.head}.")
    pool = ", max pool" * stem.pool
    say(f"Stem: {stem.kernel}×{stem.kernel} to {stem.channels} channels, stride {stem.stride}{pool}.")
    for number, block in enumerate(architecture.blocks, 1):
        after = f"a transition to {block.transition}" if block.transition else "no transition"
        say()
        say(
            f"Block {number}: {family_of(block.sources) or 'own'} wiring, {block.layers} layers, "
            f"{count_links(block.sources)} links, growth {block.growth}, {after}"
        )
        for reader, sources in enumerate(block.sources, 1):
            marks = " ".join("■" if node in sources else "·" for node in range(reader))
            say(f"{reader:>5}  {marks:<{2 * block.layers + 1}}  {' '.join(map(str, sources))}")
    return None


if __name__ == "__main__":
    run(show)
