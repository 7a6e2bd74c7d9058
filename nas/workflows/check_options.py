"""The options of `check`, once for the command and the call. `--help` waits for this: keep it light."""

from dataclasses import KW_ONLY, dataclass, field

from nas.system.progress import SILENT, Progress
from nas.workflows import options


@dataclass(frozen=True)
class CheckRequest:
    dataset: options.Dataset = None
    _: KW_ONLY
    data_dir: options.DataDir = None
    image_size: options.ImageSize = None
    channels: options.Channels = None
    labels: options.Labels = None
    groups: options.Groups = None
    progress: Progress = field(default=SILENT, repr=False)
