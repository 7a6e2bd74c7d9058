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
MOST_IMAGES = 500_000
SMALL, OUTSIDE, LARGEST = "compact-tiny", "torchvision:mobilenet_v3_small", "densenet-bc-190-40"
_ONE_STEP = "--epochs 0.00001 --latency-batch 1"
_SMALL_SPACE = "pins = []\n[network]\nstem_stride = 4\n[all_blocks]\nlayers = [1, 2]\n"
_IMPORTS = {
    "nas.": "import nas",
    "glob(": "from glob import glob",
    "load_data(": "from nas.data.description import DataSource; from nas.data.loading import load_data",
}


def cases(data_dir: Path | None) -> Iterator[str]:
    """A command's arguments, or else Python code. Data is loaded twice, as the first time decodes it."""
    yield "--help"
    for number, arch in enumerate((SMALL, OUTSIDE, LARGEST)):
        run = f"runs/{number}"
        yield from (f"show {arch}", f"nas.describe('{arch}')", f"nas.build('{arch}')")
        yield f"latency --arch {arch} --latency-batch 1"
        yield f"retrain --arch {arch} --dataset digits --image-size 32 {_ONE_STEP} --out {run}"
        yield from (f"nas.load('{run}')", f"export {run}", f"export {run} --int8")
        yield f"predict {run} photos-{IMAGES[0]}/0/0.jpg"
    yield "search --dataset digits --trials 4"
    for trials in TRIALS:
        yield f"report --study trials-{trials}"
        yield f"nas.write_report('trials-{trials}')"
        yield f"report --study trials-{trials} --figures figures-{trials}"
        yield f"latency --study trials-{trials} --latency-batch 1"
    for count in (IMAGES[0], MOST_IMAGES):
        yield f"check --dataset photos-{count} --image-size 32"
    for count in IMAGES:
        yield from [f"load_data(DataSource().changed('photos-{count}', image_size=64))"] * 2
        yield f"search --space small.toml --dataset photos-{count} --image-size 64 --trials 2 --confirm 0 {_ONE_STEP}"
        yield f"retrain --arch {SMALL} --dataset photos-{count} --image-size 64 {_ONE_STEP}"
        yield f"nas.classify('runs/0', glob('photos-{count}/*/*'))"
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
    (inputs / "studies").mkdir(parents=True, exist_ok=True)
    os.environ |= {"PYTHONPATH": str(Path(__file__).parent.parent), "NAS_CACHE": str(work / "cache")}
    # In a process of its own: a child's peak memory starts from this one's.
    chosen = [case for case in cases(data_dir) if re.search(only, case)]
    wanted = sorted(set(re.findall(r"(?:photos|trials)-\d+", " ".join(chosen))))
    subprocess.run([sys.executable, "-m", "benchmarks.inputs", *wanted], cwd=inputs, check=True)
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(inputs / "studies", work / "studies")
    os.chdir(work)
    Path("small.toml").write_text(_SMALL_SPACE)
    for photos in inputs.glob("photos-*"):
        Path(photos.name).symlink_to(photos)
    for case in chosen:
        print(measure(case), flush=True)


if __name__ == "__main__":
    typer.run(main)
