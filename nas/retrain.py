"""The `retrain` command."""

from dataclasses import replace

from nas.cli.app import run
from nas.cli.display import showing_progress
from nas.workflows.calls import with_options_of
from nas.workflows.options import RetrainRequest


@with_options_of(RetrainRequest)
def retrain(request: RetrainRequest) -> None:
    """Train in full, test once, and save the model."""
    from nas.cli.results import show_retraining
    from nas.workflows.retraining.retrain import retrain_networks

    with showing_progress() as progress:
        result = retrain_networks(replace(request, progress=progress))
    show_retraining(result)


if __name__ == "__main__":
    run(retrain)
