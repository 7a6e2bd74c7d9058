"""The formats of studies and runs, and the steps from each to the next. Spaces and architectures have their own.

A step gets one stored document: a study's settings or one of its records, or a run's settings or result.
"""

import re
from typing import ClassVar

from search_spaces.documents import Document, Fields, Migration


def _with_runtime(key: str, fields: Fields) -> Fields:
    """In format 1, PyTorch was the only runtime, and the threads were part of the hardware's name."""
    if (setup := fields.get(key)) is None:
        return fields
    named = re.fullmatch(r"(.*), (\d+) threads?", setup["hardware"])
    threads = {"hardware": named[1], "threads": int(named[2])} if named else {}
    return fields | {key: setup | {"runtime": "torch"} | threads}


def _study_1_to_2(fields: Fields) -> Fields:
    # Format 1 does not say how many seeds were planned. Those that it has were the last asked for.
    planned = {"planned_seeds": fields["confirm"]} if fields.get("confirm", 0) > 1 else {}
    return _with_runtime("setup", fields) | planned


def _run_1_to_2(fields: Fields) -> Fields:
    return _with_runtime("latency_setup", fields)


class StudyDocument(Document):
    migrations: ClassVar[tuple[Migration, ...]] = (_study_1_to_2,)


class RunDocument(Document):
    migrations: ClassVar[tuple[Migration, ...]] = (_run_1_to_2,)
