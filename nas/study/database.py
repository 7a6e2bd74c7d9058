"""An Optuna database with the one lock that makes it safe for many processes: SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy
from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from tenacity import Retrying, retry_if_exception, wait_exponential

from nas.files import replacing
from nas.study.server import Server
from search_spaces.errors import InputError

T = TypeVar("T")

OUTAGE_SECONDS = 600
_ADVISORY_KEY = 0x4E4153


class Database(ABC):
    def __init__(self) -> None:
        self._threads = threading.RLock()
        self._held = False
        self._patience: float = OUTAGE_SECONDS

    def give_up_soon(self) -> None:
        """For a process that is ending: Ctrl-C must not wait for a server that is down."""
        self._patience = 2

    def locked(self, action: Callable[[], T]) -> T:
        """Run `action` while no other process does. After an outage it runs again, so it must bear that."""
        with self._threads:
            if self._held:
                return action()
            retrying = Retrying(
                retry=retry_if_exception(self._is_outage),
                wait=wait_exponential(0.1, max=5),
                stop=lambda state: (state.seconds_since_start or 0) > self._patience,
                reraise=True,
            )
            try:
                return cast(T, retrying(self._attempt, action))
            except (DBAPIError, StorageInternalError) as error:
                raise self._explain(getattr(error.__cause__, "orig", error.__cause__)) from None

    def _attempt(self, action: Callable[[], T]) -> T:
        with self._lock():
            try:
                self._held = True
                return action()
            finally:
                self._held = False

    @property
    @abstractmethod
    def optuna(self) -> RDBStorage:
        """Use it under the lock."""

    @abstractmethod
    def now(self) -> float:
        """The time by a clock that all workers share. Raises if the lock has been lost."""

    @abstractmethod
    def _lock(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def _is_outage(self, error: BaseException) -> bool: ...

    @abstractmethod
    def _explain(self, cause: BaseException | None) -> Exception: ...

    def close(self) -> None:
        if "optuna" in vars(self):
            self.optuna.remove_session()
            self.optuna.engine.dispose()


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path.absolute()

    @cached_property
    def optuna(self) -> RDBStorage:
        if not self._path.exists():
            with replacing(self._path) as partial_path:  # Half a schema would never open again.
                partial_path.write_bytes(b"")
                _open_sqlite(partial_path).engine.dispose()
        return _open_sqlite(self._path)

    def now(self) -> float:
        return time.time()

    def _lock(self) -> AbstractContextManager[Any]:
        return FileLock(self._path.with_name(".study.lock"), poll_interval=0.01)

    def _is_outage(self, error: BaseException) -> bool:
        return "database is locked" in str(error.__cause__)  # By a viewer such as optuna-dashboard.

    def _explain(self, cause: BaseException | None) -> Exception:
        if isinstance(cause, sqlite3.OperationalError):
            return OSError(f"Cannot use {self._path}: {cause}. Mend that, and run the same command again.")
        return InputError(f"{self._path} is damaged ({cause}). Restore it, or start a study with another name.")


class PostgreSQL(Database):
    def __init__(self, server: Server) -> None:
        super().__init__()
        if not find_spec("psycopg"):
            raise InputError('--storage needs the postgresql extra: pip install ".[postgresql]" in the checkout.')
        self._server, self._reached = server, False
        # Keep-alives free the lock of a machine that vanished without closing its connection.
        options = "-c tcp_keepalives_idle=20 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4"
        self._engine_options: dict[str, Any] = {
            "connect_args": {"connect_timeout": 10, "options": options, **server.secrets},
            "pool_pre_ping": True,
        }
        self._lock_engine = sqlalchemy.create_engine(server.url, **self._engine_options)

    @cached_property
    def optuna(self) -> RDBStorage:
        url = self._server.url.render_as_string().replace("{", "%7B").replace("}", "%7D")
        return RDBStorage(url, engine_kwargs=self._engine_options)

    def now(self) -> float:
        return float(
            self._connection.execute(sqlalchemy.text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one()
        )

    def close(self) -> None:
        super().close()
        self._lock_engine.dispose()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with self._lock_engine.begin() as self._connection:
            self._reached = True
            self._connection.execute(sqlalchemy.text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_KEY})
            yield

    def _is_outage(self, error: BaseException) -> bool:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        return self._reached and isinstance(cause, OperationalError | InterfaceError)

    def _explain(self, cause: BaseException | None) -> Exception:
        message = f"Cannot use {self._server}: {str(cause).splitlines()[0]}. Check the server and --storage."
        return OSError(message) if self._reached else InputError(message)


def _open_sqlite(path: Path) -> RDBStorage:
    # Connecting by path spares quoting "?", "%" and braces for a URL. The URL only selects the dialect.
    connect = partial(sqlite3.connect, path, timeout=5, check_same_thread=False)
    return RDBStorage("sqlite:///unused", engine_kwargs={"creator": connect})
