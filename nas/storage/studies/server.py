"""The PostgreSQL database that `--storage` names."""

import os
import re
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from search_spaces.errors import InputError

STORAGE_VARIABLE = "NAS_STORAGE"

_SAFE_OPTIONS = frozenset(
    {
        "application_name", "channel_binding", "connect_timeout", "dbname", "gssencmode", "host", "hostaddr", "port",
        "service", "sslcert", "sslmode", "sslrootcert", "target_session_attrs", "user",
    }
)  # fmt: skip
_PLAIN = re.compile(r"[\w.,:/@+-]*")
"""With any other character, a mistyped URL may have put its password into this part, as in DATABASE&password=…."""
_NESTED_URL = re.compile(r":.*@")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'|«[^»]*»|»[^«]*«""")


@dataclass(frozen=True)
class Server:
    """`url` has only the parts that are known to be safe to show. All others reach the driver as `secrets`."""

    url: URL
    secrets: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, storage: str | None) -> Self | None:
        if not (text := os.environ.get(STORAGE_VARIABLE) if storage is None else storage):
            return None
        try:
            url = make_url(text)
        except ArgumentError, ValueError:
            url = None
        if not url or not url.drivername.startswith("postgres") or _has_stray_at(text, url):
            raise InputError(
                "--storage must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ in the "
                "password written as %40. Leave it out to use SQLite."
            )
        parts = {"user": url.username, "host": url.host, "dbname": url.database}
        secrets = {name: value for name, value in parts.items() if value and not _is_plain(value)}
        user, host, database = (None if name in secrets else value for name, value in parts.items())
        query = {}
        for written, values in url.normalized_query.items():
            if (name := written.lower()) in _SAFE_OPTIONS and all(map(_is_plain, values)):
                query[name] = values[0] if len(values) == 1 else values
            else:
                secrets[name] = values[0]
        public = URL.create("postgresql+psycopg", user, None, host, url.port, database, query)
        return cls(public, secrets | ({"password": url.password} if url.password else {}))

    def __str__(self) -> str:
        return str(self.url.set(drivername="postgresql"))

    def censor(self, message: str) -> str:
        """The driver and the server quote what they refuse, whole or in part. They never quote a password as such."""
        hidden = [value for name, value in self.secrets.items() if name != "password"]
        if not hidden:
            return message
        for value in hidden:
            message = re.sub(rf"(?<![\w.]){re.escape(value)}(?![\w.])", "***", message)
        shown = (self.url.username, self.url.host, self.url.database)
        return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0][1:-1] in shown else '"***"', message)


def _is_plain(value: str) -> bool:
    return bool(_PLAIN.fullmatch(value)) and not _NESTED_URL.search(value)


def _has_stray_at(text: str, url: URL) -> bool:
    """One in a password makes the rest of the password pass for the host, also in HOST:PORT/DATABASE?password=…."""
    is_in_query = "?" in (url.username or "") or re.match(r"\d+(/.*)?[?&].*=", url.password or "")
    return text.count("@") > (url.username is not None) or bool(is_in_query)
