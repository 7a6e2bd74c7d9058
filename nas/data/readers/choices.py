"""What `--labels` and `--groups` say."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from nas.data.readers.tree import TABLE_ENDINGS
from search_spaces.errors import InputError


@dataclass(frozen=True)
class Choices:
    labels_from: Literal["folders", "subfolders", "names"] | None = None
    table: Path | None = None
    label_column: str | None = None
    group_column: str | None = None
    """If no table has it, it is a pattern."""

    @classmethod
    def parse(cls, labels: str | None, groups: str | None, root: Path) -> Self:
        """A table's path may start from the data's folder."""
        if labels in ("folders", "subfolders", "names"):
            return cls(labels_from=labels, group_column=groups)  # type: ignore[arg-type]
        if labels is None:
            return cls(group_column=groups)
        file, _, column = labels.rpartition(":")
        folder = root if root.is_dir() else root.parent
        for name, chosen in ((labels, None), (file, column)):
            if (path := folder / Path(name).expanduser()).is_file():
                return cls(table=path, label_column=chosen, group_column=groups)
        if file or labels.lower().endswith(TABLE_ENDINGS):
            raise InputError(
                f"--labels {labels}: there is no such file. Give FILE, FILE:COLUMN, folders, subfolders or names."
            )
        return cls(label_column=column, group_column=groups)
