"""Where a study is: its folder, and its database."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from nas.storage.studies.server import STORAGE_VARIABLE, Server
from search_spaces.errors import InputError

STUDIES, REPORTS = Path("studies"), Path("reports")
DATABASE = "study.db"
SHIPPED = ("reference-compact", "reference-connectivity", "reference-connectivity-seed1", "reference-wiring")
"""The studies that come with the checkout."""
_LOCAL, _READ_ONLY, _CLAIM = "local", "READ-ONLY", ".owner-"


@dataclass(frozen=True)
class Location:
    """A study's files are under its name. If another study has that already, they are under NAME@OWNER."""

    name: str
    server: Server | None = None
    owner: str = _LOCAL
    """Tells apart studies of one name. A study on a server stores its own, and `StudyStore` fills it in."""

    def __post_init__(self) -> None:
        if re.search(r"[/\\\x00-\x1f\ud800-\udfff]|^[.\s-]|^$", self.name) or len(os.fsencode(self.name)) > 150:
            raise InputError(
                f"'{self.name}' cannot name a study. Give a plain name of up to 150 bytes, not a path: "
                f"the study goes to {STUDIES}/NAME."
            )

    @staticmethod
    def local_names() -> list[str]:
        folders = {path.parent.name for path in STUDIES.glob(f"*/{DATABASE}")}

        def name_of(folder: str) -> str:
            name = folder.removesuffix(f"@{_LOCAL}")
            return folder if name in folders and name not in SHIPPED else name

        return sorted(set(map(name_of, folders)))

    @property
    def example(self) -> Path | None:
        """The checkout's database, if this study comes with it. Commands work on a copy."""
        usual = STUDIES / self.name
        return usual / DATABASE if not self.server and self.name in SHIPPED and (usual / _READ_ONLY).exists() else None

    @property
    def folder(self) -> Path:
        usual, own = STUDIES / self.name, STUDIES / f"{self.name}@{self.owner}"
        if (usual / DATABASE).exists():
            return own if self.server or self.example else usual
        is_claimed = any(claim.name != _CLAIM + self.owner for claim in usual.glob(f"{_CLAIM}*"))
        return own if is_claimed or own.exists() else usual

    def claim_folder(self) -> None:
        """Keep other studies of this name out of the folder. A local study's database does that by being there."""
        if self.server:
            (folder := self.folder).mkdir(parents=True, exist_ok=True)
            (folder / (_CLAIM + self.owner)).touch()

    @property
    def database(self) -> Path:
        return self.folder / DATABASE

    @property
    def report(self) -> Path:
        return REPORTS / f"{self.folder.name}.html"

    @property
    def runs(self) -> Path:
        return (self.example.parent if self.example else self.folder) / "runs"

    @property
    def table(self) -> Path:
        return self.folder / "trials.csv"

    @property
    def verdicts(self) -> Path:
        return self.folder / "verdicts.csv"

    @property
    def ranking(self) -> Path:
        return self.folder / "ranking.csv"

    def retrain_command(self, trial: int) -> str:
        command = f"python -m nas.retrain --study {shlex.quote(self.name)} --trial {trial}"
        if not self.server:
            return command
        storage = f'"${STORAGE_VARIABLE}"' if self.server.secrets else shlex.quote(str(self.server))
        return f"{command} --storage {storage}"
