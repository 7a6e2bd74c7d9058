"""What each trial or promotion of a search seeks."""

from collections.abc import Sequence

from nas.storage.studies.settings import Limits, Objective, main_cost


def costs_that_count(objectives: Sequence[Objective], limits: Limits, number: int, first: int) -> list[int]:
    """For choice `number`, the places of the costs on whose front it should lie. With none, it seeks the least error.

    Who gives a limit wants the best network within it, so two in three of the `first` choices seek that. By then there
    is little more to gain there, and most show what a cheaper network would lose. They go by the main cost alone: with
    parameters beside latency, they would go to thin networks that are slow for their error.
    """
    every = list(range(len(objectives) - 1))
    if not limits.given:
        return every
    main = [place for place in every if objectives[1 + place] == main_cost(objectives)]
    turns: list[list[int]] = [[], [], main] if number < first else [main, every, main, [], main]
    return turns[number % len(turns)]
