"""The options that a search and a retraining share."""

from dataclasses import dataclass
from pathlib import Path

from nas.data.description import DataSource
from nas.storage.studies.settings import StudySettings


@dataclass(frozen=True, kw_only=True)
class Request:
    study: str | None = None
    epochs: float | None = None
    dataset: str | Path | None = None
    data_dir: str | Path | None = None
    image_size: int | None = None
    labels: str | Path | None = None
    groups: str | None = None
    flips: bool | None = None
    device: str | None = None
    latency_device: str | None = None
    latency_batch: int | None = None
    storage: str | None = None

    def choose_source(self, stored: StudySettings | None) -> DataSource:
        source = stored.source if stored else DataSource()
        return source.changed(self.dataset, self.data_dir, self.image_size, self.flips, self.labels, self.groups)
