"""An Optuna database with the one lock that makes it safe for many processes: SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import sqlalchemy
from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError, PendingRollbackError, SQLAlchemyError
from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_exception, wait_exponential

from nas.storage.studies.server import Server
from nas.system.files import replacing
from search_spaces.errors import InputError

Guard = Callable[[], AbstractContextManager[Any]]

OUTAGE_SECONDS = 600
SILENCE_SECONDS = 300
"""After which the server takes the lock from a process that is suspended, or whose machine has gone."""
_ADVISORY_KEY = 0x4E4153
_QUEUE_PLACES = 16
"""Each process that waits for the lock holds a connection, and PgBouncer has 20 by default."""
_QUEUE_POLL_SECONDS = 0.1

# Settings for the lock's transaction alone: PgBouncer refuses them at start-up, and shares sessions among its clients.
_JOIN_QUEUE = sqlalchemy.text(
    "SELECT set_config('idle_in_transaction_session_timeout', :silence, true), "
    "set_config('tcp_keepalives_idle', '20', true), set_config('tcp_keepalives_interval', '5', true), "
    "set_config('tcp_keepalives_count', '4', true) "
    "FROM generate_series(1, CAST(:places AS integer)) AS place "
    "WHERE pg_try_advisory_xact_lock(CAST(:key AS integer), place) LIMIT 1"
)


class Database(ABC):
    def __init__(self) -> None:
        self._threads = threading.RLock()
        self._held = False
        self._patience: float = OUTAGE_SECONDS

    def give_up_soon(self) -> None:
        """For a process that is ending: Ctrl-C must not wait for a server that is down."""
        self._patience = 2

    def locked[T](self, action: Callable[[], T]) -> T:
        """Run `action` while no other process does. After an outage it runs again, so it must bear that."""
        return self._patiently(action, self._lock)

    def reading[T](self, action: Callable[[], T]) -> T:
        """Like `locked`, for an action that writes nothing. Where the database allows it, this holds no one up."""
        return self._patiently(action, self._consistent_view)

    def _patiently[T](self, action: Callable[[], T], guard: Guard) -> T:
        with self._threads:
            if self._held:
                return action()
            retrying = Retrying(
                retry=retry_if_exception(self._is_outage),
                wait=wait_exponential(0.1, max=5),
                # Always a second attempt: the first may have lasted as long as this process was suspended.
                stop=lambda state: state.attempt_number > 1 and (state.seconds_since_start or 0) > self._patience,
                reraise=True,
            )
            try:
                return cast(T, retrying(self._attempt, action, guard))
            except (SQLAlchemyError, StorageInternalError) as error:
                raise self._explain(getattr(error.__cause__, "orig", error.__cause__) or error) from None

    def _attempt[T](self, action: Callable[[], T], guard: Guard) -> T:
        with guard():
            try:
                self._held = True
                return action()
            finally:
                self._held = False

    @property
    @abstractmethod
    def optuna(self) -> RDBStorage:
        """Use it within `locked` or `reading`."""

    @abstractmethod
    def now(self) -> float:
        """The time by a clock that all workers share."""

    @abstractmethod
    def connect(self) -> AbstractContextManager[sqlalchemy.Connection]:
        """For queries of our own, within `locked` or `reading`."""

    @abstractmethod
    def _lock(self) -> AbstractContextManager[Any]: ...

    def _consistent_view(self) -> AbstractContextManager[Any]:
        return self._lock()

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

    def connect(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return self.optuna.engine.connect()

    def _lock(self) -> AbstractContextManager[Any]:
        return FileLock(self._path.with_name(".study.lock"), poll_interval=0.01)

    def _is_outage(self, error: BaseException) -> bool:
        return "database is locked" in str(error.__cause__)  # By a viewer such as optuna-dashboard.

    def _explain(self, cause: BaseException | None) -> Exception:
        if isinstance(cause, sqlite3.OperationalError):
            return OSError(f"Cannot use {self._path}: {cause}. Mend that, and run the same command again.")
        return InputError(f"{self._path} is damaged ({cause}). Restore it, or start a study with another name.")


class PostgreSQL(Database):
    """The lock and all that is done under it are one transaction, so no write outlives a lock that is lost."""

    def __init__(self, server: Server, on_rollback: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        if not find_spec("psycopg"):
            raise InputError('--storage needs the postgresql extra: pip install ".[postgresql]" in the checkout.')
        self._server, self._on_rollback, self._reached = server, on_rollback, False
        defaults = {} if "connect_timeout" in server.url.query else {"connect_timeout": 10}
        self._engine_options: dict[str, Any] = {
            # Behind PgBouncer, a statement that one transaction has prepared is not there for the next.
            "connect_args": {**defaults, **server.secrets, "prepare_threshold": None},
            "pool_pre_ping": True,
            "isolation_level": "READ COMMITTED",  # Any stricter one would hide what was written during the wait.
        }
        self._engine = sqlalchemy.create_engine(server.url, **self._engine_options)

    @cached_property
    def optuna(self) -> RDBStorage:
        url = self._server.url.render_as_string().replace("{", "%7B").replace("}", "%7D")
        storage = RDBStorage(url, engine_kwargs=self._engine_options)
        storage.engine.dispose()  # It has made the tables, and is not used again.
        return storage

    def now(self) -> float:
        return float(
            self._connection.execute(sqlalchemy.text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one()
        )

    def connect(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return nullcontext(self._connection)

    def close(self) -> None:
        super().close()
        self._engine.dispose()

    def _attempt[T](self, action: Callable[[], T], guard: Guard) -> T:
        try:
            return super()._attempt(action, guard)
        except BaseException:
            self._on_rollback()
            raise

    @contextmanager
    def _lock(self) -> Iterator[None]:
        queue = {"silence": f"{SILENCE_SECONDS}s", "places": _QUEUE_PLACES, "key": _ADVISORY_KEY}
        while True:
            with self._engine.begin() as self._connection:
                has_place = self._connection.execute(_JOIN_QUEUE, queue).first()
                self._reached = True
                if has_place:
                    self._connection.execute(sqlalchemy.text("SELECT pg_advisory_xact_lock(:key)"), queue)
                    self._share_transaction()
                    yield
                    return
            time.sleep(_QUEUE_POLL_SECONDS)

    @contextmanager
    def _consistent_view(self) -> Iterator[None]:
        read_only = self._engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        with read_only.begin() as self._connection:
            self._share_transaction()
            yield

    def _share_transaction(self) -> None:
        """Optuna's commits then only release savepoints."""
        self.optuna.scoped_session.registry.set(Session(self._connection, join_transaction_mode="create_savepoint"))

    def _is_outage(self, error: BaseException) -> bool:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        is_cut_off = isinstance(cause, DBAPIError) and cause.connection_invalidated
        return self._reached and (
            is_cut_off or isinstance(cause, OperationalError | InterfaceError | PendingRollbackError)
        )

    def _explain(self, cause: BaseException | None) -> Exception:
        reason = self._server.censor(str(cause)).partition("\n")[0]
        message = f"Cannot use {self._server}: {reason}. Check the server and --storage."
        return OSError(message) if self._reached else InputError(message)


def _open_sqlite(path: Path) -> RDBStorage:
    # Connecting by path spares quoting "?", "%" and braces for a URL. The URL only selects the dialect.
    connect = partial(sqlite3.connect, path, timeout=5, check_same_thread=False)
    return RDBStorage("sqlite:///unused", engine_kwargs={"creator": connect})
