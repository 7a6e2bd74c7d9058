"""`nas.storage.studies.queries` reads Optuna's tables. These must pass before its upper bound is raised."""

import pytest
from optuna.storages import RDBStorage
from sqlalchemy import inspect

COLUMNS = {
    "study_user_attributes": {"study_user_attribute_id", "study_id", "key", "value_json"},
    "trials": {"trial_id", "number", "study_id", "state", "datetime_start", "datetime_complete"},
    "trial_params": {"param_id", "trial_id", "param_name", "param_value", "distribution_json"},
    "trial_user_attributes": {"trial_user_attribute_id", "trial_id", "key", "value_json"},
    "trial_system_attributes": {"trial_system_attribute_id", "trial_id", "key", "value_json"},
}


@pytest.fixture
def storage():
    opened = RDBStorage("sqlite:///schema.db")
    yield opened
    opened.engine.dispose()


def test_the_schema_is_the_one_that_stored_studies_have(storage):
    assert storage.get_head_version() == "v3.2.0.a"


def test_the_tables_have_the_columns_that_are_read(storage):
    tables = inspect(storage.engine)
    assert {name: {column["name"] for column in tables.get_columns(name)} for name in COLUMNS} == COLUMNS
