"""Reading what is new in a study straight from Optuna's tables.

Optuna can only fetch all of a study's attributes, so every trial would cost more than the last. And its object for
each param of each trial would be most of the time that a report of a large study takes.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from optuna.distributions import json_to_distribution
from optuna.trial import TrialState
from sqlalchemy import Connection, Integer, bindparam, text

_distribution = cache(json_to_distribution)


class StoredTrial(NamedTuple):
    number: int
    state: TrialState
    params: dict[str, Any]
    user_attrs: dict[str, Any]
    system_attrs: dict[str, Any]


def study_attributes(connection: Connection, study: int, after_row: int) -> Sequence[Sequence[Any]]:
    """The row, key and JSON of each later attribute, and of the settings, which change in place."""
    query = (
        "SELECT study_user_attribute_id, key, value_json FROM study_user_attributes "
        "WHERE study_id = :study AND (study_user_attribute_id > :row OR key = 'settings') ORDER BY 1"
    )
    return connection.execute(text(query), {"study": study, "row": after_row}).all()


def changed_trials(connection: Connection, study: int, last: int, running: Sequence[int]) -> Iterator[StoredTrial]:
    """Those after the number `last`, and those of `running` that have ended."""
    changed = "study_id = :study AND (number > :last OR (number IN :running AND state != 'RUNNING'))"

    def select(columns: str, table: str | None = None) -> Sequence[Sequence[Any]]:
        source = f"trials JOIN {table} USING (trial_id)" if table else "trials"
        query = text(f"SELECT number, {columns} FROM {source} WHERE {changed} ORDER BY 1")
        numbers = bindparam("running", running, type_=Integer, expanding=True)
        return connection.execute(query.bindparams(numbers, study=study, last=last)).all()

    def attributes(table: str) -> dict[int, dict[str, Any]]:
        by_trial: dict[int, dict[str, Any]] = defaultdict(dict)
        for number, key, value in select("key, value_json", table):
            by_trial[number][key] = json.loads(value)
        return by_trial

    if not (states := select("state")):
        return
    params: dict[int, dict[str, Any]] = defaultdict(dict)
    for number, name, value, distribution in select("param_name, param_value, distribution_json", "trial_params"):
        params[number][name] = _distribution(distribution).to_external_repr(value)
    user, system = attributes("trial_user_attributes"), attributes("trial_system_attributes")
    for number, state in states:
        yield StoredTrial(number, TrialState[state], params[number], user[number], system[number])
