"""A study's pins: its space's and the user's, fitted to the images and to the study's cost."""

from dataclasses import dataclass
from typing import Self

from nas.data.description import DataInfo
from nas.models.model import model_for, resolve_network
from nas.storage.studies.settings import StudySettings
from nas.system.wording import short_count
from nas.workflows.options import SearchRequest
from search_spaces.architecture import MAX_NAME_LENGTH
from search_spaces.equal_cost import is_at_cost, scale_to_macs
from search_spaces.errors import InputError
from search_spaces.outside import Network, Outside
from search_spaces.presets import distinct_by_name
from search_spaces.space import Space


@dataclass(frozen=True)
class WantedPins:
    """As far as they need no data, so that a mistake in them is found before any is loaded."""

    stored: tuple[Network, ...]
    of_space: tuple[Network, ...]
    with_members: bool
    given: tuple[Network, ...]

    @classmethod
    def of(cls, request: SearchRequest, space: Space, stored: StudySettings | None) -> Self:
        given = distinct_by_name(map(resolve_network, request.pins))
        if stored and space is stored.space:
            return cls(stored.pins, (), False, given)
        return cls(
            (), () if request.no_pins else tuple(map(resolve_network, space.named_pins)), not request.no_pins, given
        )

    def fitted(self, space: Space, info: DataInfo) -> tuple[tuple[Network, ...], list[str]]:
        """And a sentence for each of the space's that does not suit these images or this cost, and is left out."""
        pins, left_out = list(self.stored), []
        for pin in self.of_space:
            try:
                pins.append(_fit(pin, space.at_macs, info))
            except InputError as error:
                left_out.append(f"The space's pin {pin.name} is left out. {error}")
        if self.with_members:
            pins += [member for member, _ in space.pinned_members(info.shape, len(info.classes))]
        return distinct_by_name([*pins, *(_fit(pin, space.at_macs, info) for pin in self.given)]), left_out


def _fit(pin: Network, at_macs: float | None, info: DataInfo) -> Network:
    """The pin, or with `at_macs` a copy at that cost, under a name that says so."""
    macs = model_for(pin, info.shape, len(info.classes)).costs.macs
    if at_macs is None:
        return pin
    if isinstance(pin, Outside):
        if is_at_cost(macs, at_macs):
            return pin
        raise InputError(
            f"{pin.name} has {short_count(macs)} MACs, and a model from outside cannot be scaled to "
            f"{short_count(at_macs)}. To compare at its cost, give --at-macs {short_count(macs)}."
        )
    copy, suffix = scale_to_macs(pin, at_macs, len(info.classes), info.shape), f"@{short_count(at_macs)}"
    return pin if copy.key == pin.key else copy.named(pin.name[: MAX_NAME_LENGTH - len(suffix)] + suffix)
