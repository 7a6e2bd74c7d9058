"""One study in its database: trials as Optuna's, and all later knowledge as records beside them."""

import json
import math
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState, create_trial

from nas.storage.studies.database import Database, PostgreSQL, SQLite
from nas.storage.studies.location import SHIPPED, STUDIES, Location
from nas.storage.studies.queries import StoredTrial, changed_trials, study_attributes
from nas.storage.studies.quiet import quiet_optuna
from nas.storage.studies.records import OPTUNA_STATES, RECORD_TYPES, Candidate, Record, State, Trial
from nas.storage.studies.server import Server
from nas.storage.studies.settings import StudySettings
from nas.storage.studies.snapshot import Study
from nas.system.files import write_whole
from nas.training.evaluation import Outcome
from search_spaces.errors import InputError, suggest

_STATE_NAMES = {state: name for name, state in OPTUNA_STATES.items()}


class StudyStore:
    """Opening one creates no study. `update_settings` does."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.database = PostgreSQL(location.server, self._forget) if location.server else SQLite(location.database)
        self._forget()

    def _forget(self) -> None:
        """Drop all that has been read, as after a rollback it may include what was never stored."""
        self._trials: dict[int, Trial] = {}
        self._records: dict[str, Record] = {}
        self._settings: StudySettings | None = None
        self._snapshot: Study | None = None
        self._settings_json, self._last_row = "", 0
        self._has_owner = False
        vars(self).pop("_id", None)

    def close(self) -> None:
        self.database.close()

    def stored_settings(self) -> StudySettings | None:
        def read() -> StudySettings | None:
            try:
                self._catch_up()
            except KeyError:
                return None
            return self._settings

        if self.location.example:
            self.database.locked(self._copy_example)
        return self.database.locked(read) if self.location.server or self.location.database.exists() else None

    def update_settings(self, decide: Callable[[StudySettings | None], StudySettings]) -> StudySettings:
        """Store the settings that `decide` makes of the stored ones, creating the study if need be."""

        def update() -> StudySettings:
            stored = self.stored_settings()
            settings = decide(stored)
            if stored is None:
                directions = [StudyDirection.MINIMIZE] * len(settings.objectives)
                study = optuna.create_study(
                    storage=self.database.optuna,
                    study_name=self.location.name,
                    directions=directions,
                    load_if_exists=True,
                )
                if study.get_trials(deepcopy=False) or len(study.directions) != len(directions):
                    raise InputError(f"Another program's study is called '{self.location.name}'. Give another --study.")
                self.database.optuna.set_study_system_attr(self._id, "study:metric_names", list(settings.objectives))
            self.database.optuna.set_study_user_attr(self._id, "settings", settings.model_dump(mode="json"))
            return settings

        with quiet_optuna():
            return self.database.locked(update)

    def read(self) -> Study:
        def snapshot() -> Study:
            self._catch_up()
            self._catch_up_on_trials()
            assert self._settings is not None
            # Keeping an unchanged one keeps all that has been worked out from it.
            self._snapshot = self._snapshot or Study(
                self.location, self._settings, list(self._trials.values()), list(self._records.values())
            )
            return self._snapshot

        if self.location.server and not self._has_owner:
            self.location, self._has_owner = replace(self.location, owner=self.database.locked(self._owner)), True
        return self.database.reading(snapshot)

    def append(self, *records: Record) -> None:
        """Add the records that the study lacks."""

        def write() -> None:
            self._catch_up()
            for record in records:
                if record.path not in self._records:
                    self.database.optuna.set_study_user_attr(self._id, record.path, record.model_dump(mode="json"))

        self.database.locked(write)

    def begin_trial(self, trial: Trial, distributions: Mapping[str, BaseDistribution]) -> int:
        """Add a running trial in one transaction, so that a kill leaves all of it or none. Needs the lock."""
        frozen = create_trial(
            state=TrialState.RUNNING,
            params=dict(trial.params),
            distributions={name: distributions[name] for name in trial.params},
            user_attrs={"name": trial.candidate.architecture.name, "candidate": trial.candidate.model_dump_json()},
            system_attrs=trial.sampler_notes,
        )
        return self.database.optuna.get_trial_number_from_id(self.database.optuna.create_new_trial(self._id, frozen))

    def end_trial(self, number: int, state: State, outcome: Outcome, values: list[float | None] | None = None) -> None:
        """Needs the lock. A latency that the study's own hardware has not measured is told as infinite."""
        trial_id = self.database.optuna.get_trial_id_from_study_id_trial_number(self._id, number)
        if self.database.optuna.get_trial(trial_id).state == TrialState.RUNNING:
            self.database.optuna.set_trial_user_attr(trial_id, "outcome", outcome.model_dump_json())
            told = [math.inf if value is None else value for value in values] if values else None
            self.database.optuna.set_trial_state_values(trial_id, OPTUNA_STATES[state], told)

    def read_note(self, name: str) -> Any:
        """Notes are the workers' own, and unlike records they change. Needs the lock."""
        return self.database.optuna.get_study_system_attrs(self._id).get(name)

    def write_note(self, name: str, value: Any) -> None:
        self.database.optuna.set_study_system_attr(self._id, name, value)

    def _copy_example(self) -> None:
        if (example := self.location.example) and not self.location.database.exists():
            write_whole(self.location.database, example.read_bytes())

    def _owner(self) -> str:
        """Kept in the study, because one server has many addresses, and on a cluster a new one with every job."""
        if not (owner := self.read_note("owner")):
            self.write_note("owner", owner := uuid.uuid4().hex[:8])
        return str(owner)

    @cached_property
    def _id(self) -> int:
        """Raises KeyError before the study has begun."""
        name = self.location.name
        # A file that was copied or renamed still has its study under the name that it began with.
        if not self.location.server and (names := _names_in(self.database)) and name not in names:
            name = names[-1]
        return self.database.optuna.get_study_id_from_name(name)

    def _catch_up(self) -> None:
        """Read the settings, and the records that have been added since the last time."""
        with self.database.connect() as connection:
            rows = study_attributes(connection, self._id, self._last_row)
        for row, path, text in rows:
            if path == "settings" and text != self._settings_json:
                self._settings = StudySettings.parse(json.loads(text), f"The study '{self.location.name}'")
                self._settings_json, self._snapshot = text, None
            elif kind := RECORD_TYPES.get(path.partition("/")[0]):
                fields = {"format": 1} | json.loads(text)  # The first format did not number its records.
                self._records[path], self._snapshot = kind.parse(fields, f"The record {path}"), None
            self._last_row = max(self._last_row, row)

    def _catch_up_on_trials(self) -> None:
        """Read the trials that have begun or ended since the last time."""
        running = [trial.number for trial in self._trials.values() if trial.state == "running"]
        with self.database.connect() as connection:
            for stored in changed_trials(connection, self._id, max(self._trials, default=-1), running):
                if "candidate" in stored.user_attrs:
                    self._trials[stored.number], self._snapshot = _parse_trial(stored), None


def open_study(name: str | None, storage: str | None = None) -> closing[StudyStore]:
    """The study of this name, or the only one that there is."""
    server = Server.parse(storage)
    if name is not None:
        Location(name)
    names = _study_names(server)
    own = [each for each in names if each not in SHIPPED]  # So that a user's only study is still found.
    if name is None and len(own) != 1:
        raise InputError(
            f"Say which study with --study. {suggest('', names)}"
            if names
            else "There is no study here yet. Run a search first."
        )
    if name is not None and name not in names:
        elsewhere = f" That is on {server}: for a study in {STUDIES}/, give --storage ''." if server else ""
        raise InputError(f"Unknown study '{name}'. {suggest(name, names)}{elsewhere}")
    opened = StudyStore(Location(name or own[0], server))
    if opened.stored_settings() is None:
        opened.close()
        raise InputError(f"The study '{opened.location.name}' has not begun. Run its search first.")
    return closing(opened)


def _study_names(server: Server | None) -> list[str]:
    if server is None:
        return Location.local_names()
    with closing(PostgreSQL(server)) as database:
        return sorted(_names_in(database))


def _names_in(database: Database) -> list[str]:
    """Of this program's studies, the oldest first."""
    studies = database.locked(lambda: database.optuna.get_all_studies())
    return [study.study_name for study in studies if "settings" in study.user_attrs]


def _parse_trial(stored: StoredTrial) -> Trial:
    candidate = Candidate.model_validate_json(stored.user_attrs["candidate"])
    outcome = stored.user_attrs.get("outcome") if stored.state.is_finished() else None
    parsed = Outcome.model_validate_json(outcome) if outcome else None
    return Trial(stored.number, _STATE_NAMES[stored.state], candidate, parsed, stored.params, stored.system_attrs)
