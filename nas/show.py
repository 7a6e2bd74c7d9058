"""The `show` command."""

import json
from typing import Annotated

import nas
from nas.cli.app import run
from nas.data.catalog import BUILT_IN, CATALOG, DIGIT_CLASSES, DIGITS_SIZE, NATIVE_SIZE
from nas.workflows.calls import Help
from nas.workflows.options import ARCH_HELP
from search_spaces.errors import InputError, suggest
from search_spaces.shapes import Shape


def show(
    arch: Annotated[
        str | None, Help(f"{ARCH_HELP}. Without it, all presets.", metavar="ARCH", is_argument=True)
    ] = None,
    as_json: Annotated[bool, Help("As JSON, which is also an architecture's file.", flag="--json")] = False,
    dataset: Annotated[str, Help("The built-in data whose classes and size the costs are for.")] = "cifar10",
    num_classes: Annotated[int | None, Help("By default the data's.", flag="--classes")] = None,
    image_size: Annotated[str | None, Help("Such as 32 or 32x64. By default the data's.", metavar="H[xW]")] = None,
    channels: Annotated[int, Help("1 for grey, or 3.")] = 3,
) -> None:
    """Show an architecture's wiring and costs, or list the presets."""
    from nas.cli.architectures import show_costs, show_wiring
    from nas.cli.display import say
    from search_spaces.presets import PRESETS, resolve_architecture

    if dataset not in BUILT_IN:
        hint = "For your own images, give --image-size, --channels and --classes, which `nas check` prints."
        raise InputError(f"Unknown data set '{dataset}'. {suggest(dataset, BUILT_IN)} {hint}")
    public = CATALOG.get(dataset)
    if num_classes is None:
        num_classes = public.num_classes if public else len(DIGIT_CLASSES)
    shape = Shape.of(image_size or (NATIVE_SIZE if public or not arch else DIGITS_SIZE), channels)
    archs = [arch] if arch else PRESETS
    described = [nas.describe(each, num_classes, shape.image_size, channels=channels) for each in archs]
    if as_json:
        return print(json.dumps(described[0] if arch else described))
    show_costs(described, num_classes, shape)
    if arch and "blocks" in described[0]:
        return show_wiring(resolve_architecture(arch))
    return say(described[0]["remark"]) if "remark" in described[0] else None


if __name__ == "__main__":
    run(show)
