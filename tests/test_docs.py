"""The manual's examples, in the order that a reader meets them, at a tiny budget."""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pyarrow.parquet
import pytest
from PIL import Image

import nas
from search_spaces import presets
from search_spaces.presets import PRESETS, resolve_architecture
from search_spaces.space import BUILT_IN_SPACES
from tests.conftest import FIXTURES, ROOT
from tests.image_sets import noise, write_folders

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def small_presets(monkeypatch):
    """The paper's networks would make these tests take minutes."""
    small = resolve_architecture(FIXTURES / "small.json")
    for channels, name in enumerate(("shortnet2-43", "shortnet1-43", "baseline-43"), 8):
        narrow = small.model_copy(update={"stem": small.stem.model_copy(update={"channels": channels})})
        monkeypatch.setitem(PRESETS, name, lambda narrow=narrow: narrow)
    presets._preset_names.cache_clear()
    yield
    presets._preset_names.cache_clear()


@pytest.fixture(autouse=True)
def compact_without_mobilenet(monkeypatch):
    """Tracing it to ONNX would add seconds to each example."""
    Path("compact.toml").write_text(re.sub(r', "torchvision:\w+"', "", BUILT_IN_SPACES["compact"].read_text()))
    monkeypatch.setitem(BUILT_IN_SPACES, "compact", Path("compact.toml").resolve())


def test_the_commands_run(cli):
    Path("mine.json").write_text(blocks("wiring.md", "json")[0])
    Path("mine.toml").write_text(blocks("spaces.md", "toml")[0])
    write_folders(Path("photos"), noise(30, 16), "ab" * 15)
    Image.fromarray(noise(1)[0]).save("photo.png")
    pages = (
        "wiring.md",
        "spaces.md",
        "searching.md",
        "latency.md",
        "data.md",
        "downloads.md",
        "report.md",
        "retraining.md",
        "deploying.md",
        "scaling.md",
    )
    lines = [line for page in pages for block in blocks(page, "sh") for line in block.splitlines()]
    assert len(lines) > 10
    for line in lines:
        name, *flags = shlex.split(line.removeprefix("python -m nas."))
        if name in ("search", "retrain"):
            flags += ["--epochs", "0.4", "--latency-batch", "1"] + ["--dataset", "digits"] * ("--dataset" not in flags)
        if name == "search":
            flags += ["--trials", "4", "--confirm", "0"]
        if name != "fetch":  # test_download runs it against a server of its own.
            status, output = cli(name, *flags)
            assert status == 0, f"{line}\n{output}"


@pytest.mark.parametrize("example", blocks("python.md", "python"), ids=["search", "rule"])
def test_the_python_examples_run(example, monkeypatch):
    search, small = nas.run_search, {"trials": 4, "epochs": 0.4, "confirm": 0, "latency_batch": 1}
    monkeypatch.setattr(nas, "run_search", lambda **options: search(**options | small), raising=False)
    exec(example.replace('pick="fastest"', 'pick="fastest", epochs=0.1'), {})
    assert len(list(Path("reports").glob("*.html"))) == 1


def follow(page, cli, small):
    """Runs a tutorial's blocks in turn. Each shown output must end in a line that begins as one that is printed."""
    output = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        if language == "toml":
            Path(block.partition("\n")[0].removeprefix("# ")).write_text(block)
        elif language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(small(block), {})
            output = printed.getvalue()
        elif language == "sh":
            status, output = cli(*shlex.split(small(block.replace("\\\n", "")).removeprefix("python -m nas.")))
            assert status == 0, f"{block}\n{output}"
        elif language == "text":
            assert block.splitlines()[-1].split()[0] in [
                line.split()[0] for line in output.splitlines() if line.strip()
            ]


def replacing(changes):
    return lambda text: re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], text)


@pytest.fixture
def cached_cifar10(real_data):
    """A few of its images, where a download would have put them."""
    (folder := Path(os.environ["NAS_CACHE"], "cifar10")).mkdir(parents=True)
    for split in ("train", "test"):
        table = pyarrow.parquet.read_table(min((real_data / "cifar10").glob(f"{split}*.parquet")))
        pyarrow.parquet.write_table(table.slice(0, 1500), folder / f"{split}.parquet")


def test_the_tutorial_from_photos_to_an_int8_file(cli, cached_cifar10):
    small = {"--trials 15": "--trials 3", "--epochs 3": "--epochs 2", "--epochs 20": "--epochs 1", "0.15": "15"}
    follow("tutorial-photos.md", cli, replacing(small))
    assert Path("model/model-int8.onnx").exists()


def test_the_tutorial_from_a_rule_to_a_verdict_and_a_figure(cli, cached_cifar10, offline_chrome):
    follow("tutorial-rule.md", cli, replacing({"trials=8": "trials=3", "=0.25": "=0.6", "--confirm 5": "--confirm 2"}))
    assert Path("paper/confirmed-rung1-latency.pdf").exists()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in {heading.lower().replace(" ", "-") for heading in headings}, f"{page.name}: {anchor}"
