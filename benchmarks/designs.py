"""How well the sampler's models predict networks that they have not seen.

designs.csv has networks that were picked without a search. `error` is on 10,000 held-back CIFAR-10 images, after 16
epochs of `fast` on one seed. `onnx_ms` is for one image on one thread of an AMD EPYC with AVX2.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from nas.sampling.candidates import Proposal, as_proposal
from nas.sampling.error_model import ErrorModel
from nas.sampling.time_model import TimeModel
from nas.storage.studies.records import Candidate
from search_spaces.architecture import Architecture
from search_spaces.costs import count_costs
from search_spaces.wiring import FAMILIES, wire

_DRAWS = 25


class Design(NamedTuple):
    architecture: Architecture
    proposal: Proposal
    latency: float
    error: float


def read_designs() -> list[Design]:
    designs = []
    for row in csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()):
        costs = count_costs(architecture := _architecture(row))
        assert costs.macs == int(row["macs"]), f"{row['name']} is not the network that was measured"
        proposal = as_proposal(Candidate(architecture=architecture, key=architecture.key, costs=costs))
        designs.append(Design(architecture, proposal, float(row["onnx_ms"]), float(row["error"])))
    return designs


def latency_miss(designs: Sequence[Design], seen: int) -> float:
    """The root mean square, as a share of the latency."""
    misses = []
    for known, others in _splits(designs, seen):
        guesses = TimeModel([(each.proposal, each.latency) for each in known]).predict([o.proposal for o in others])
        misses.append(np.log(guesses / [other.latency for other in others]))
    return float(np.sqrt(np.mean(np.square(misses))))


def error_miss(designs: Sequence[Design], seen: int) -> float:
    """The root mean square, in points."""
    misses = []
    for known, others in _splits(designs, seen):
        rows, other_rows = (np.array([each.proposal.features for each in part]) for part in (known, others))
        guesses, _ = ErrorModel(rows, [(each.error,) for each in known], 90).predict(other_rows)
        misses.append(guesses - [other.error for other in others])
    return float(np.sqrt(np.mean(np.square(misses))))


def _splits(designs: Sequence[Design], seen: int) -> Iterator[tuple[list[Design], list[Design]]]:
    """Random ones, or if all designs but one are seen, each that there is."""
    orders = [Random(draw).sample(designs, len(designs)) for draw in range(_DRAWS)]
    if seen == len(designs) - 1:
        orders = [[*designs[start:], *designs[:start]] for start in range(len(designs))]
    return ((order[:seen], order[seen:]) for order in orders)


def _architecture(row: dict[str, str]) -> Architecture:
    kinds, transitions, is_pooled = row["kinds"].split(), iter(row["transitions"].split()), row["halving"] == "pool"
    blocks = [
        {
            "sources": wire(FAMILIES[row["wiring"]], int(layers)),
            "growth": width,
            "layer": kind,
            "join": row["join"],
            "transition": next(transitions, None),
            "pool": is_pooled and number < len(kinds),
            "stride": 1 if is_pooled or number == 1 else 2,
        }
        for number, (kind, layers, width) in enumerate(
            zip(kinds, row["layers"].split(), row["widths"].split(), strict=True), 1
        )
    ]
    stem = {"channels": row["stem_channels"], "stride": row["stem_stride"], "kernel": int(row["stem_stride"]) + 2}
    return Architecture.parse({"name": row["name"], "stem": stem, "blocks": blocks, "head": "pool"}, "designs.csv")


if __name__ == "__main__":
    table = read_designs()
    for count in (6, 12, len(table) - 1):
        latency, error = latency_miss(table, count), error_miss(table, count)
        print(f"From {count} designs, the others are missed by {latency:.1%} of their latency and {error:.2f} points.")
