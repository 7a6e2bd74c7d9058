"""The `predict` command."""

import nas
from nas.cli.app import run
from nas.cli.text import print_fields
from nas.workflows import options


def predict(
    run_dir: options.RunDir,
    images: options.ImageFiles,
    device: options.Device = None,
    arch: options.OwnModel = None,
) -> None:
    """Classify image files with a run's model. Prints file, class and probability, separated by tabs."""
    for prediction in nas.classify(run_dir, images, device=device, arch=arch):
        print_fields(str(prediction.image), prediction.label, f"{prediction.probability:.4f}")


if __name__ == "__main__":
    run(predict)
