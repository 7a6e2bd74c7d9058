from pathlib import Path
from random import Random

import pytest

from search_spaces.errors import InputError
from search_spaces.presets import name_from_key
from search_spaces.space import Space, load_space
from tests.conftest import FIXTURES


def space_from(tmp_path, text, rules=None):
    (path := tmp_path / "mine.toml").write_text(text)
    return load_space(path, rules)


@pytest.mark.parametrize("depth", [43, 53])
def test_the_path_runs_through_the_papers_networks(depth):
    space = load_space("connectivity" if depth == 43 else "connectivity-53")
    path = list(space.path())
    names = [name_from_key(architecture.key) for architecture, _ in path]
    assert (names[0], names[6]) == (f"baseline-{depth}", f"shortnet2-{depth}")
    assert all(space.build(params).key == architecture.key for architecture, params in path)


def test_connectivity_fixed_keeps_the_transitions():
    space, random = load_space("connectivity-fixed"), Random(0)
    widths = {tuple(block.transition for block in space.build(space.draw(random)).blocks) for _ in range(20)}
    assert widths == {(128, 160, 192, 128)}


def test_settings_vary_for_all_blocks_for_each_or_for_one(tmp_path):
    text = "[network]\nblocks = 2\n[all_blocks]\ngrowth = [8, 16]\n[each_block]\nlayers = {low = 2, high = 5}\n"
    space = space_from(tmp_path, text + "[block.2]\nlayers = 7")
    assert list(space.variables) == ["growth", "block1.layers"]
    built = space.build({"growth": 16, "block1.layers": 3})
    assert [(block.layers, block.growth) for block in built.blocks] == [(3, 16), (7, 16)]


def test_a_users_rule_is_stored_without_its_code(tmp_path):
    space = space_from(tmp_path, '[all_blocks]\nwiring = "ends"\nlayers = 3', {"ends": lambda n, _: {0, n - 1}})
    stored = Space.model_validate_json(space.model_dump_json())
    assert stored.build({}).blocks[0].sources == ((0,), (0, 1), (0, 2), (0, 3))
    with pytest.raises(InputError, match=r"rule 'ends'.*reader 2 reads"):
        space_from(tmp_path, '[all_blocks]\nwiring = "ends"', {"ends": lambda n, _: {n}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[each_block]\ngrowht = 3", "each_block: unknown key 'growht'. Did you mean growth"),
        ("[each_blok]\ngrowth = 3", "unknown key 'each_blok'. Did you mean each_block"),
        ("[network]\ngrowth = 3", "belongs in a table of blocks"),
        ("[block.1]\ngap = {low = 1, hihg = 3}", "block.1: gap: unknown key 'hihg'. Did you mean high"),
        ("[all_blocks]\nwiring = 'parrity'", "wiring cannot be 'parrity'. Did you mean parity"),
        ("[network]\nhead = 'pol'", "head cannot be 'pol'. Did you mean pool"),
        ("[all_blocks]\ngrowth = {low = 9, high = 3}", "low .9. is above high"),
        ("[all_blocks]\nlayers = [2, 5000]", "layers cannot be 5000"),
        ("[all_blocks]\nlayers = {low = 1.5, high = 3}", "layers cannot be 1.5"),
        ("[all_blocks]\nlayers = []", "empty list"),
        ("[block.7]\nlayers = 2", "block.7"),
        ("pins = ['baseline-34']\n[network]\nblocks = 2", "pins: .*Did you mean .*baseline-43"),
        ("pins = [{growth = 8}]\n[all_blocks]\ngrowth = [8, 16]", "pins: a table needs a name"),
        (
            "pins = [{name = 'a', growht = 8}]\n[all_blocks]\ngrowth = [8, 16]",
            "pins: a: 'growht' .*Did you mean growth",
        ),
        ("pins = [{name = 'a', gap = 'x'}]\n[all_blocks]\ngap = {low = 1, high = 2}", "pins: a: gap cannot be 'x'"),
        ("at_macs = 0\n[network]\nblocks = 2", "at_macs"),
        ("[network]\nstem_stride = 2\noutput_stride = 8", "Leave it or stem_stride out"),
        ("[network]\nwidth_multiple = 8", "Give macs too"),
        ("[network", "malformed"),
        ("", "no settings"),
        ("format = 2", "Upgrade"),
    ],
)
def test_a_typo_gets_the_file_the_key_and_the_nearest_name(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        space_from(tmp_path, text)


def test_toml_saved_on_windows_is_the_same_space(tmp_path):
    clean = FIXTURES / "everything.toml"
    (path := tmp_path / clean.name).write_text(clean.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_space(path).model_dump() == load_space(clean).model_dump()


def test_a_transition_too_wide_to_be_read_back_is_not_built(tmp_path):
    space = space_from(tmp_path, "[network]\nblocks = 1\n[all_blocks]\ngrowth = [2048, 2049]\ncompression = 2")
    assert space.build({"growth": 2048}).blocks[0].transition == 8192
    with pytest.raises(InputError, match="transition"):
        space.build({"growth": 2049})


def test_a_pinned_members_setting_holds_for_every_block_unless_it_names_one():
    Path("space.toml").write_text(
        'pins = [{ name = "mine", layers = 5, "block2.layers" = 2 }]\n[each_block]\nlayers = { low = 1, high = 6 }'
    )
    ((member, _),) = load_space("space.toml").pinned_members()
    assert [block.layers for block in member.blocks] == [5, 2, 5]
