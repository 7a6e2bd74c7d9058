import pytest

from search_spaces.errors import InputError
from search_spaces.wiring import FAMILIES, INTERPOLATIONS, Rule, count_links, family_of, harmonic_widths, wire

READERS = (2, 3, 4, 5, 6, 7, 8, 9, 12)
PUBLISHED_SOURCES = {
    "parity": "1 | 1 2 | 1 2 3 | 1 3 4 | 1 2 4 5 | 1 3 5 6 | 1 2 4 6 7 | 1 3 5 7 8 | 1 2 4 6 8 10 11",
    "power-of-two": "1 | 1 2 | 2 3 | 1 3 4 | 4 5 | 3 5 6 | 6 7 | 1 5 7 8 | 10 11",
    "logarithmic": "0 1 | 1 2 | 0 2 3 | 1 3 4 | 2 4 5 | 3 5 6 | 0 4 6 7 | 1 5 7 8 | 4 8 10 11",
    "nearest-farthest": "0 1 | 0 1 2 | 0 1 2 3 | 0 1 2 3 4 | 0 1 3 4 5 | 0 1 4 5 6 | 0 1 5 6 7 | 0 1 6 7 8"
    "| 0 1 9 10 11",
    "harmonic": "0 1 | 2 | 0 2 3 | 4 | 4 5 | 6 | 0 4 6 7 | 8 | 8 10 11",
    "chain": "1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 11",
}


@pytest.mark.parametrize("family", PUBLISHED_SOURCES)
def test_families_give_the_published_sources(family):
    wiring = wire(FAMILIES[family], 12)
    expected = [tuple(map(int, cell.split())) for cell in PUBLISHED_SOURCES[family].split("|")]
    assert wiring[0] == (0,)
    assert [wiring[reader - 1] for reader in READERS] == expected
    assert family_of(wiring) == family


def test_dense_and_densenet_differ_in_the_input():
    assert wire(FAMILIES["dense"], 3) == ((0,), (1,), (1, 2), (1, 2, 3))
    assert wire(FAMILIES["densenet"], 3) == ((0,), (0, 1), (0, 1, 2), (0, 1, 2, 3))


def test_harmonic_blocks_hand_on_their_odd_layers_and_their_last():
    assert wire(FAMILIES["harmonic"], 8)[-1] == (1, 3, 5, 7, 8)
    assert harmonic_widths(8, 14, 1.7) == (14, 24, 14, 40, 14, 24, 14, 68)


def test_interpolations_thin_out():
    assert [count_links(wire(rule, 12)) for rule in INTERPOLATIONS] == [79, 66, 61, 54, 49, 40, 32, 24]


@pytest.mark.parametrize("settings", [{"near": 0}, {"gap": 0.5}, {"spread": 0.9}, {"period": 0}, {"far": -1}])
def test_settings_out_of_range_are_refused(settings):
    with pytest.raises(InputError, match="at least"):
        Rule(**settings)


def test_a_block_too_short_for_a_skip_connection_is_called_a_chain():
    assert family_of(((0,), (1,))) == "chain"
    assert family_of(((0,), (1,)), ((0,), (1,), (1, 2))) == "dense"
