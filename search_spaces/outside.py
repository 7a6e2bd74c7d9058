"""The name and identity of a model from outside. Reading one imports nothing that it names."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Discriminator, Field, Tag

from search_spaces.architecture import Architecture, Block
from search_spaces.documents import Document, Value

LIBRARIES = ("torchvision", "timm")
_SOURCE = r"^[^\W\d][\w.]*:[\w.\-]+$"


class Outside(Document):
    source: str = Field(pattern=_SOURCE, max_length=200)
    """torchvision:NAME, timm:NAME or MODULE:FUNCTION."""
    key: str
    blocks: ClassVar[tuple[Block, ...]] = ()
    family: ClassVar[str] = "other"

    @property
    def name(self) -> str:
        return self.source

    @property
    def twin_key(self) -> str:
        return self.key

    @property
    def is_own(self) -> bool:
        """Whether it is a user's code, and not an entry in a library's list of models."""
        return not is_library_model(self.source)

    def named(self, name: str) -> Self:
        return self

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def _kind(network: Any) -> str:
    is_outside = "source" in network if isinstance(network, dict) else isinstance(network, Outside)
    return "outside" if is_outside else "wired"


Network = Architecture | Outside
StoredNetwork = Annotated[
    Annotated[Architecture, Tag("wired")] | Annotated[Outside, Tag("outside")], Discriminator(_kind)
]


def is_library_model(source: str) -> bool:
    return source.partition(":")[0] in LIBRARIES


def names_outside_model(arch: object) -> bool:
    return isinstance(arch, str) and bool(re.match(_SOURCE, arch)) and not arch.lower().endswith(".json")


class _Sourced(Value):
    model_config = {"extra": "ignore"}  # noqa: RUF012

    source: str | None = None


def read_network(path: Path) -> Network:
    return Outside.read(path) if _Sourced.read(path).source else Architecture.read(path)
