"""Searches of the built-in spaces, and what a change of one does to its studies."""

from pathlib import Path

import pytest

import nas
from benchmarks.stubs import STUB_DATA
from nas.workflows.options import SearchRequest
from nas.workflows.searching.pins import WantedPins
from search_spaces.space import BUILT_IN_SPACES, load_space
from tests.conftest import TINY, TINY_FLAGS
from tests.studies import read

MOBILENET = "torchvision:mobilenet_v3_small"


@pytest.mark.parametrize(
    ("side", "at_macs", "names", "left_out"),
    [
        (32, None, ["baseline-43", "shortnet1-43", "shortnet2-43", MOBILENET], 0),
        (8, None, [MOBILENET], 3),
        (32, 5e6, ["baseline-43@5M", "shortnet1-43@5M", "shortnet2-43@5M"], 1),
    ],
)
def test_compact_pins_mobilenet_beside_the_papers_networks_where_they_fit(side, at_macs, names, left_out):
    space = load_space("compact").model_copy(update={"at_macs": at_macs})
    data = STUB_DATA.model_copy(update={"image_size": side})
    pins, notes = WantedPins.of(SearchRequest(), space, None).fitted(space, data)
    assert ([pin.name for pin in pins], len(notes)) == (names, left_out)


def test_a_study_keeps_a_built_in_space_that_has_changed_and_its_command_goes_on(cli, monkeypatch):
    with monkeypatch.context() as patch:
        Path("compact.toml").write_text(TINY["space"].read_text().replace('"small.json"', ""))
        patch.setitem(BUILT_IN_SPACES, "compact", Path("compact.toml"))
        before = nas.run_search(**TINY | {"space": "compact"}, trials=1).study.settings
    status, output = cli("search", *TINY_FLAGS, "--space", "compact", "--trials", 2)
    assert status == 0
    assert "The space compact has changed since this study began" in output
    assert (read().settings.space, read().settings.pins, len(read().trials)) == (before.space, (), 2)

    Path("compact.toml").write_text("pins = []\n[all_blocks]\nlayers = [1, 2]")
    with pytest.raises(nas.InputError, match="space: compact in the study, changed since"):
        nas.run_search(**TINY | {"space": "compact.toml"})
