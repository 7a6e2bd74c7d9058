"""The `search` command."""

from typing import Annotated

from typer import Option

import nas
from nas.cli import options
from nas.cli.app import run
from nas.cli.display import print_table, say, showing_progress

_BUDGET, _AIM = "Budget", "Objectives and limits"


def search(
    space: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="connectivity (the default), connectivity-53, connectivity-fixed, compact, compact-deep, or a file.",
        ),
    ] = None,
    study: Annotated[
        str | None, Option(metavar="NAME", help="By default SPACE-DATASET. A stored one supplies the options left out.")
    ] = None,
    pins: Annotated[
        list[str] | None, Option("--pin", metavar="ARCH", help="A preset or JSON file to compare with.")
    ] = None,
    sampler: Annotated[str | None, Option(help="front (the default), tpe, nsga2, gp or random.")] = None,
    seed: Annotated[int | None, Option(help="0 by default.")] = None,
    trials: Annotated[
        int | None, Option(help="The study's total, pins included. 50 by default.", rich_help_panel=_BUDGET)
    ] = None,
    time: Annotated[str | None, Option(help="Such as 30m, confirmation included.", rich_help_panel=_BUDGET)] = None,
    epochs: Annotated[
        float | None, Option(help="Of each trial. By default it follows the device.", rich_help_panel=_BUDGET)
    ] = None,
    half_resolution: Annotated[
        bool | None,
        Option(
            "--half-resolution/--full-resolution",
            help="Half is the default for connectivity on a CPU.",
            rich_help_panel=_BUDGET,
        ),
    ] = None,
    confirm: Annotated[
        int | None,
        Option(metavar="SEEDS", help="Fresh seeds for the pins and leaders. 2 by default.", rich_help_panel=_BUDGET),
    ] = None,
    workers: Annotated[int, Option(help="Processes, spread over the GPUs or the cores.", rich_help_panel=_BUDGET)] = 1,
    objectives: Annotated[
        str | None, Option(help="Of error, latency, params and macs. By default the first three.", rich_help_panel=_AIM)
    ] = None,
    max_latency: Annotated[
        float | None, Option(metavar="MS", help="Needs --latency-batch.", rich_help_panel=_AIM)
    ] = None,
    max_params: Annotated[str | None, Option(help="Such as 500k.", rich_help_panel=_AIM)] = None,
    max_macs: Annotated[str | None, Option(help="Such as 20M.", rich_help_panel=_AIM)] = None,
    dataset: options.Dataset = None,
    data_dir: options.DataDir = None,
    image_size: options.ImageSize = None,
    labels: options.Labels = None,
    groups: options.Groups = None,
    flips: options.Flips = None,
    device: options.Device = None,
    latency_device: options.LatencyDevice = None,
    latency_batch: options.LatencyBatch = None,
    storage: options.Storage = None,
) -> None:
    """Run or continue a study, and then write its report."""
    given = locals() | {"pins": pins or ()}
    from nas.reporting.panels.verdicts import judge_pins
    from nas.reporting.tables import front_rows
    from nas.storage.studies.points import pick

    with showing_progress() as progress:
        result = nas.run_search(progress=progress, **given)
    done = result.study
    if result.ended_early:
        say(f"The search ends at {len(done.trials)} trials. {result.ended_early}")
    if done.front:
        print_table(
            f"The front: short-run validation errors on {done.settings.data.label}; latency on {done.setup.label}",
            front_rows(done),
        )
    else:
        say("There is no front: no trial is both within the limits and better than guessing.")
    for verdict in judge_pins(done):
        say(verdict.text)
    say()
    if result.report:
        say(f"Report: {result.report}")
    if done.front:
        knee = pick(done.front, done.settings.objectives, "knee")
        say(f"Retrain the knee of the front, {knee.name}: {done.location.retrain_command(knee.trial.number)}")


if __name__ == "__main__":
    run(search)
