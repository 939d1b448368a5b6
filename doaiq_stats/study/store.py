"""A study's SQLite file. It holds only JSON and plain values, so opening it runs no code."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from doaiq_stats._core.errors import StudyError
from doaiq_stats.study.attempt import Outcome

FORMAT_VERSION = 1
DATABASE = "study.sqlite"

_LOCK = "writer.lock"
_SYNC_SECONDS = 1.0
_SCHEMA = (
    "CREATE TABLE plan (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE batches (batch INTEGER PRIMARY KEY, columns TEXT NOT NULL)",
    """CREATE TABLE launches (
        launch INTEGER PRIMARY KEY, started TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        response TEXT NOT NULL, versions TEXT NOT NULL)""",
    """CREATE TABLE runs (
        setting INTEGER NOT NULL, replicate INTEGER NOT NULL, seed INTEGER NOT NULL,
        launch INTEGER NOT NULL, responses TEXT NOT NULL, seconds REAL NOT NULL,
        error TEXT, traceback TEXT, PRIMARY KEY (setting, replicate))""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Store:
    """An open study file; get one from `reading` or `writing`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._synced = 0.0

    def select(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a query."""
        return self._connection.execute(query).fetchall()

    @property
    def format_version(self) -> int:
        """0 until the file's first transaction is complete."""
        return int(self.select("PRAGMA user_version")[0][0])

    def plan(self) -> tuple[tuple[tuple[str, str], ...], tuple[str, ...]]:
        """As JSON: the plan's entries by name, and the design in the batches that were added."""
        batches = self.select("SELECT columns FROM batches ORDER BY batch")
        return tuple(self.select("SELECT * FROM plan")), tuple(columns for (columns,) in batches)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the enclosed statements all or nothing."""
        self._connection.execute("BEGIN")
        with self._connection:
            yield

    def extend(self, plan: dict[str, Any], batch: dict[str, list[Any]] | None) -> None:
        """Set entries of the plan and add design rows; this also starts a new file."""
        with self.transaction():
            for statement in () if self.format_version else _SCHEMA:
                self._connection.execute(statement)
            entries = [(key, json.dumps(value)) for key, value in plan.items()]
            self._connection.executemany("REPLACE INTO plan VALUES (?, ?)", entries)
            if batch:
                insert = "INSERT INTO batches (columns) VALUES (?)"
                self._connection.execute(insert, [json.dumps(batch)])

    def add_launch(self, response: dict[str, str], versions: dict[str, str]) -> int:
        """Record which response and which packages produce the coming runs."""
        cursor = self._connection.execute(
            "INSERT INTO launches (response, versions) VALUES (?, ?)",
            (json.dumps(response), json.dumps(versions)),
        )
        return int(cursor.lastrowid or 0)

    def add_runs(self, launch: int, runs: Iterable[tuple[int, int, int, Outcome]]) -> None:
        """Commit runs, each given as setting, replicate, seed and outcome."""
        rows = [
            (setting, replicate, seed, launch, json.dumps(outcome.values), *outcome[1:])
            for setting, replicate, seed, outcome in runs
        ]
        with self.transaction():
            self._connection.executemany("REPLACE INTO runs VALUES (?,?,?,?,?,?,?,?)", rows)
        # A commit survives any kill. Reaching the disk, against a power cut, is slower, so runs
        # that finish within a second share it.
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self.select("PRAGMA wal_checkpoint(PASSIVE)")
            self._synced = time.monotonic()


@contextmanager
def _connected(folder: Path) -> Iterator[Store]:
    path = folder / DATABASE
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as connection:
            store = Store(connection)
            if store.format_version > FORMAT_VERSION:
                raise StudyError(
                    f"{path} has format {store.format_version}, but this doaiq-stats reads up to "
                    f"format {FORMAT_VERSION}. Upgrade doaiq-stats to open it."
                )
            yield store
    except sqlite3.Error as error:
        raise StudyError(
            f"Cannot use {path}: {error}. Check that the disk has room, that the folder is "
            "writable and that the file is a study's. Runs already saved are kept."
        ) from error


def exists(folder: Path) -> bool:
    """Whether the folder holds a study."""
    if not (folder / DATABASE).is_file():
        return False
    with _connected(folder) as store:
        return store.format_version > 0


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """A consistent view of the study, also while another process runs it."""
    if not exists(folder):
        raise StudyError(f"There is no study in {folder}: it has no {DATABASE} with a design.")
    with _connected(folder) as store, store.transaction():
        yield store


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """The study for its one writer. The lock is the operating system's, so a crash frees it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / _LOCK, isolation_level=None, timeout=0.2)
    except (OSError, sqlite3.Error) as error:
        raise StudyError(f"Cannot write a study in {folder}: {error}.") from error
    with closing(lock):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another process is running it. Wait for that, or stop it" if busy else error
            raise StudyError(f"Cannot write to the study in {folder}: {cause}.") from None
        with _connected(folder) as store:
            store.select("PRAGMA journal_mode = WAL")
            store.select("PRAGMA synchronous = NORMAL")
            try:
                yield store
            finally:
                # At rest a study is one file, which opens from a read-only folder.
                with suppress(sqlite3.OperationalError):
                    store.select("PRAGMA busy_timeout = 0")
                    store.select("PRAGMA journal_mode = DELETE")
