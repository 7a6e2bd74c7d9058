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
from sqlalchemy import Connection, text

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


def trials_from(connection: Connection, study: int, first_number: int) -> Iterator[StoredTrial]:
    def select(columns: str, table: str | None = None) -> Sequence[Sequence[Any]]:
        source = f"trials JOIN {table} USING (trial_id)" if table else "trials"
        query = f"SELECT number, {columns} FROM {source} WHERE study_id = :study AND number >= :first ORDER BY 1"
        return connection.execute(text(query), {"study": study, "first": first_number}).all()

    def attributes(table: str) -> dict[int, dict[str, Any]]:
        by_trial: dict[int, dict[str, Any]] = defaultdict(dict)
        for number, key, value in select("key, value_json", table):
            by_trial[number][key] = json.loads(value)
        return by_trial

    params: dict[int, dict[str, Any]] = defaultdict(dict)
    for number, name, value, distribution in select("param_name, param_value, distribution_json", "trial_params"):
        params[number][name] = _distribution(distribution).to_external_repr(value)
    user, system = attributes("trial_user_attributes"), attributes("trial_system_attributes")
    for number, state in select("state"):
        yield StoredTrial(number, TrialState[state], params[number], user[number], system[number])
