"""The names under which an outcome records its fast paths."""

from itertools import groupby


def name_path(path: str, blocks: list[int]) -> str:
    """Such as "winograd blocks 1-3, 5"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(blocks), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"{path} blocks {spans}" if blocks[1:] else f"{path} block {spans}"
