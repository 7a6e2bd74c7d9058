"""Where a study is: its folder, and its database."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from nas.study.server import STORAGE_VARIABLE, Server
from search_spaces.errors import InputError

STUDIES, REPORTS = Path("studies"), Path("reports")
DATABASE = "study.db"


@dataclass(frozen=True)
class Location:
    name: str
    server: Server | None = None

    def __post_init__(self) -> None:
        if re.search(r"[/\\\x00-\x1f]|^[.\s-]|^$", self.name) or len(os.fsencode(self.name)) > 150:
            raise InputError(
                f"'{self.name}' cannot name a study. Give a plain name of up to 150 bytes, not a path: "
                f"the study goes to {STUDIES}/NAME."
            )

    @property
    def folder(self) -> Path:
        return STUDIES / self.name

    @property
    def database(self) -> Path:
        return self.folder / DATABASE

    @property
    def report(self) -> Path:
        return REPORTS / f"{self.name}.html"

    @property
    def table(self) -> Path:
        return self.folder / "trials.csv"

    def retrain_command(self, trial: int) -> str:
        command = f"python -m nas.retrain --study {shlex.quote(self.name)} --trial {trial}"
        if not self.server:
            return command
        storage = f'"${STORAGE_VARIABLE}"' if self.server.secrets else shlex.quote(str(self.server))
        return f"{command} --storage {storage}"
