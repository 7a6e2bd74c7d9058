"""Where a study is: its folder, and its database."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from search_spaces.errors import InputError

STORAGE_VARIABLE = "NAS_STORAGE"
STUDIES, REPORTS = Path("studies"), Path("reports")
DATABASE = "study.db"


@dataclass(frozen=True)
class Server:
    """A PostgreSQL database. Passwords are kept out of the URL, so that no message can show them."""

    url: URL
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, storage: str | None) -> Self | None:
        if not (text := os.environ.get(STORAGE_VARIABLE) if storage is None else storage):
            return None
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        # A stray "@" would make a part of the password pass for the host.
        if not url or not url.drivername.startswith("postgres") or text.count("@") > (url.username is not None):
            raise InputError(
                "--storage must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the "
                "password written as %40. Leave it out to use SQLite."
            )
        secrets = {name: values[0] for name, values in url.normalized_query.items() if "password" in name}
        query = {name: value for name, value in url.query.items() if name not in secrets}
        public = URL.create("postgresql+psycopg", url.username, None, url.host, url.port, url.database, query)
        return cls(public, secrets | ({"password": url.password} if url.password else {}))

    def __str__(self) -> str:
        return str(self.url.set(drivername="postgresql"))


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
