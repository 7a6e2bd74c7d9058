"""The PostgreSQL database that `--storage` names."""

import os
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from search_spaces.errors import InputError

STORAGE_VARIABLE = "NAS_STORAGE"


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
