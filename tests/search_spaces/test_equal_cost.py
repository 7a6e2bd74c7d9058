from random import Random

import pytest

from search_spaces.architecture import Architecture, Block, Stem
from search_spaces.costs import count_costs
from search_spaces.equal_cost import scale_to_macs
from search_spaces.errors import InputError
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.space import load_space
from search_spaces.widths import widths_of, with_widths
from search_spaces.wiring import FAMILIES, wire


@pytest.mark.parametrize(
    ("name", "macs", "image", "classes", "draws"),
    [
        ("wiring", 20e6, CIFAR_SHAPE, 10, 60),
        ("wiring", 5e5, CIFAR_SHAPE, 10, 40),
        ("wiring", 2e6, Shape(1, 8, 8), 1000, 20),
        ("compact", 4e6, Shape(1, 40, 130), 3, 40),
        ("connectivity", 20e6, CIFAR_SHAPE, 10, 8),
    ],
)
def test_every_draw_comes_within_three_percent_at_the_datas_own_size(name, macs, image, classes, draws):
    space, random = load_space(name).model_copy(update={"at_macs": macs}), Random(0)
    for _ in range(draws):
        architecture = space.build(space.draw(random), image, classes)
        assert count_costs(architecture, classes, image).macs == pytest.approx(macs, rel=0.03)


@pytest.mark.parametrize("preset", ["shortnet1-43", "densenet-bc-100-12", "resnet-164", "compact-tiny"])
def test_only_the_widths_change_and_equal_ones_stay_equal(preset):
    original = resolve_architecture(preset)
    scaled = scale_to_macs(original, 20e6, 10, CIFAR_SHAPE)
    assert count_costs(scaled).macs == pytest.approx(20e6, rel=0.03)
    assert with_widths(scaled, widths_of(original)).key == original.key
    assert len(set(zip(widths_of(original), widths_of(scaled), strict=True))) == len(set(widths_of(original)))


def test_layers_get_unequal_widths_where_no_equal_ones_will_do():
    def of_width(width):
        block = Block(sources=wire(FAMILIES["densenet"], 8), growth=width)
        return Architecture(stem=Stem(channels=width, kernel=3), blocks=(block,), head="pool")

    between = (count_costs(of_width(3)).macs + count_costs(of_width(4)).macs) / 2
    scaled = scale_to_macs(of_width(16), between, 10, CIFAR_SHAPE)
    assert count_costs(scaled).macs == pytest.approx(between, rel=0.03)


def test_a_cost_below_that_of_single_channels_is_refused():
    with pytest.raises(InputError, match=r"No widths bring baseline-43 within 3% of 10,000 MACs .* --at-macs"):
        scale_to_macs(resolve_architecture("baseline-43"), 1e4, 10, CIFAR_SHAPE)


def test_the_wiring_space_varies_nothing_but_wirings_and_joins():
    space, random = load_space("wiring"), Random(0)
    drawn = [space.build(space.draw(random)) for _ in range(60)]
    assert len({(each.layer_kinds, each.head, *(block.layers for block in each.blocks)) for each in drawn}) == 1
    assert {block.join for each in drawn for block in each.blocks} == {"concat", "add", "gate"}
    assert len({each.blocks[0].sources for each in drawn}) > 20


def test_the_wiring_space_pins_five_of_its_own_members():
    space = load_space("wiring")
    members = list(space.pinned_members())
    assert {pin.name: (pin.family, pin.blocks[0].join) for pin, _ in members} == {
        "chain": ("chain", "concat"),
        "densenet": ("densenet", "concat"),
        "shortnet1": ("parity", "concat"),
        "shortnet2": ("power-of-two", "concat"),
        "resnet": ("densenet", "add"),
    }
    chain, params = members[0]
    assert space.build(params | {"join": "add", "near": 4}).key == chain.key  # So no trial repeats a pin.
