"""How long the default sampler takes over a suggestion, by the size of the study."""

import time
from statistics import median

from benchmarks.stubs import next_trial, simulate, stub_settings
from nas.sampling.proposals import Proposer
from search_spaces.space import load_space


def main() -> None:
    for space in ("connectivity", "compact"):
        for trials in (50, 500):
            settings = stub_settings(load_space(space), sampler="front")
            study, times = simulate(settings.model_copy(update={"sampler": "random"}), trials), []
            for seed in range(3):
                proposer = Proposer(settings.model_copy(update={"seed": seed}))  # Cold, as after a resume.
                start = time.perf_counter()
                next_trial(proposer, study)
                times.append(time.perf_counter() - start)
            print(f"{space}, {trials} trials: {median(times):.2f} s")


if __name__ == "__main__":
    main()
