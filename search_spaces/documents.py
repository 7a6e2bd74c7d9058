"""Frozen, validated values, and reading them from the files that users write and the product stores."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from search_spaces.errors import InputError, suggest

Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]


class Value(BaseModel):
    """An immutable description that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and cls.model_config["extra"] == "forbid":
            known = cls.model_fields
            for key in fields.keys() - known.keys():
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), known)}")
        return fields

    @classmethod
    def parse(cls, fields: Any, origin: object) -> Self:
        """Validate `fields`; an error names `origin` and the key."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{origin}: {key + ': ' if key else ''}{cause}") from None

    @classmethod
    def read(cls, path: Path, decode: Callable[[str], Any] = json.loads) -> Self:
        """Read and validate a file of Unicode text, as any system saves it."""
        try:
            fields = decode((stored := path.read_bytes()).decode(json.detect_encoding(stored)))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is malformed: {error}") from None
        return cls.parse(fields, path)


class Document(Value):
    """A value that is stored on its own. Each kind has its own format number, and is migrated as it is read."""

    migrations: ClassVar[tuple[Migration, ...]] = ()
    """The steps from format 1 to 2, from 2 to 3, and so on."""
    format: int = 0
    """The newest, once it has been validated."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        newest = 1 + len(cls.migrations)
        if not isinstance(fields, dict) or not isinstance(stored := fields.get("format", newest), int):
            return fields
        if stored > newest:
            raise ValueError(
                f"it has format {stored}, and this version reads format {newest}. "
                "Upgrade connectivity-search to open it."
            )
        try:
            for step in cls.migrations[max(0, stored - 1) :]:
                fields = step(fields)
        except (KeyError, TypeError) as error:
            raise ValueError(f"it is not of format {stored}, as it says ({error!r}).") from None
        return fields | {"format": newest}
