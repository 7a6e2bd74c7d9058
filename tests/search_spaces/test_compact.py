from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest

from benchmarks.designs import read_designs
from nas.stats.fronts import is_front
from search_spaces.costs import count_costs
from search_spaces.settings import allows
from search_spaces.shapes import Shape
from search_spaces.space import load_space
from search_spaces.widths import widths_of

SPACE = load_space("compact")
DESIGNS = [design for design in read_designs() if len(set(design.architecture.layer_kinds)) == 1]
ON_FRONT = is_front(np.array([(design.error, design.latency) for design in DESIGNS]))
GOOD = [design.architecture for design, is_on in zip(DESIGNS, ON_FRONT, strict=True) if is_on]


@pytest.fixture(scope="module")
def drawn():
    random = Random(0)
    return [SPACE.build(SPACE.draw(random)) for _ in range(400)]


def test_it_spans_its_macs_evenly_on_a_log_scale_in_widths_that_suit_vector_units(drawn):
    macs = [count_costs(each).macs for each in drawn]
    shares = np.histogram(macs, np.geomspace(1e6, 150e6, 5))[0] / len(macs)
    assert shares == pytest.approx(0.25, abs=0.07)
    assert 0.7e6 < min(macs) < max(macs) < 165e6
    assert {width % 8 for each in drawn for width in widths_of(each)} == {0}


def test_draws_under_a_tight_limit_are_plentiful_and_varied(drawn):
    small = [each for each in drawn if count_costs(each).macs <= 12e6]
    assert len({each.key for each in small}) > 0.4 * len(drawn)
    assert len({(each.layer, each.stem.stride, each.blocks[0].join) for each in small}) == 8
    assert len({sum(block.layers for block in each.blocks) for each in small}) > 8
    kinds = Counter((each.layer, each.family, each.blocks[0].join) for each in small)
    assert kinds.most_common(1)[0][0] == ("separable", "dense", "add")


@pytest.mark.parametrize("design", GOOD, ids=lambda design: design.name)
def test_it_holds_the_designs_on_the_front_of_error_and_latency(design):
    blocks = {f"block{number}": block for number, block in enumerate(design.blocks, 1)}
    graph = {"layer": design.layer_kinds[0], "blocks": len(blocks), "wiring": design.family}
    graph |= {"join": design.blocks[0].join} | {f"{name}.layers": block.layers for name, block in blocks.items()}
    widths = {"stem_channels": design.stem.channels} | {f"{name}.growth": b.growth for name, b in blocks.items()}

    def choices():
        for first, share in product(range(26, 45), (1, 0.98, 1.02)):
            proportions = {name: round(width * first / widths["block1.growth"]) for name, width in widths.items()}
            params = SPACE.draw(Random(0)) | graph | proportions | {"macs": share * count_costs(design).macs}
            if all(allows(SPACE.variables[name], value) for name, value in params.items()):
                yield params

    assert any(SPACE.build(params).key == design.key for params in choices())


@pytest.mark.parametrize(
    "image", [Shape(1, 8, 8), Shape(1, 28, 28), Shape(3, 12, 100), Shape(3, 224, 224), Shape(3, 600, 800)]
)
def test_every_draw_suits_small_grey_oblong_and_large_images(image):
    random = Random(0)
    assert all(count_costs(SPACE.build(SPACE.draw(random), image), 5, image).macs for _ in range(20))


@pytest.mark.parametrize(("blocks", "side", "stride"), [(4, 32, 1), (3, 32, 2), (4, 128, 4), (3, 128, 8), (3, 8, 2)])
def test_the_stem_strides_further_for_fewer_blocks_and_on_larger_images(blocks, side, stride):
    assert SPACE.build(SPACE.draw(Random(0)) | {"blocks": blocks}, Shape.rgb(side)).stem.stride == stride
