"""Every command and Python call, on a small and a large input, each in a fresh process. Linux only."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import typer

TRIALS, IMAGES = (12, 2000), (1000, 100_000)
SMALL, LARGEST = "compact-tiny", "densenet-bc-190-40"
_ONE_STEP = "--epochs 0.00001 --latency-batch 1 --runtime torch"
_SMALL_SPACE = "pins = []\n[network]\nstem_stride = 4\n[all_blocks]\nlayers = [1, 2]\n"
_IMPORTS = {
    "nas.": "import nas",
    "glob(": "from glob import glob",
    "load_data(": "from nas.data.description import DataSource; from nas.data.loading import load_data",
}


def cases(data_dir: Path | None) -> Iterator[str]:
    """A command's arguments, or else Python code. Data is loaded twice, as the first time decodes it."""
    yield "--help"
    for preset in (SMALL, LARGEST):
        yield f"show {preset}"
        yield f"nas.describe('{preset}')"
        yield f"nas.build('{preset}')"
        yield f"retrain --arch {preset} --dataset digits --image-size 32 {_ONE_STEP} --out runs/{preset}"
        yield f"nas.load('runs/{preset}')"
        yield f"export runs/{preset}"
        yield f"predict runs/{preset} photos-{IMAGES[0]}/0/0.jpg"
    for trials in TRIALS:
        yield f"report --study trials-{trials}"
        yield f"nas.write_report('trials-{trials}')"
        yield f"latency --study trials-{trials} --latency-batch 1 --runtime torch"
    for count in IMAGES:
        yield from [f"load_data(DataSource().changed('photos-{count}', image_size=64))"] * 2
        yield f"search --space small.toml --dataset photos-{count} --image-size 64 --trials 2 --confirm 0 {_ONE_STEP}"
        yield f"retrain --arch {SMALL} --dataset photos-{count} --image-size 64 {_ONE_STEP}"
        yield f"nas.classify('runs/{SMALL}', glob('photos-{count}/*/*'))"
    yield from [f"load_data(DataSource().changed(data_dir={data_dir and str(data_dir)!r}))"] * 2


def measure(case: str) -> str:
    imports = [line for name, line in _IMPORTS.items() if name in case]
    arguments = ["-c", "; ".join([*imports, case])] if imports else ["-m", "nas", *shlex.split(case)]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {case}")
    return f"{time.perf_counter() - start:7.2f} s {usage.ru_maxrss / 1024:6,.0f} MiB  {case}"


def main(scratch: Path, data_dir: Path | None = None, only: str = "") -> None:
    """Works in a copy of SCRATCH/inputs, which take some minutes to make. --only is a pattern of cases."""
    data_dir, scratch = data_dir and data_dir.absolute(), scratch.absolute()
    inputs, work = scratch / "inputs", scratch / "work"
    inputs.mkdir(parents=True, exist_ok=True)
    os.environ |= {"PYTHONPATH": str(Path(__file__).parent.parent), "NAS_CACHE": str(work / "cache")}
    # In a process of its own: a child's peak memory starts from this one's.
    subprocess.run([sys.executable, "-m", "benchmarks.inputs"], cwd=inputs, check=True)
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(inputs / "studies", work / "studies")
    os.chdir(work)
    Path("small.toml").write_text(_SMALL_SPACE)
    for photos in inputs.glob("photos-*"):
        Path(photos.name).symlink_to(photos)
    for case in cases(data_dir):
        if re.search(only, case):
            print(measure(case), flush=True)


if __name__ == "__main__":
    typer.run(main)
