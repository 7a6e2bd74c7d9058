"""What a report calls each network and each wiring. One thing has one name all over the page."""

from nas.reporting.exhibits import distinct
from nas.storage.studies.snapshot import Study
from search_spaces.architecture import Block
from search_spaces.outside import Network
from search_spaces.space import Space
from search_spaces.wiring import family_of


def network_names(study: Study) -> dict[str, str]:
    """By key: a pin's own name, "trial N", or else the name under which it was first retrained."""
    names = {point.key: point.label for point in study.points}
    for other in (*study.settings.pins, *study.runs):
        names.setdefault(other.key, other.name)
    return dict(zip(names, distinct(names.values()), strict=True))


def family_name(space: Space, network: Network) -> str:
    """The family or the user's rule that all blocks share, "partly" a user's rule, or else "other"."""
    if not network.blocks or not space.rules:
        return network.family
    fits = {rule: [_follows(space, rule, block) for block in network.blocks] for rule in space.rules}
    if whole := next((rule for rule, blocks in fits.items() if all(blocks)), None):
        return whole
    partly = [rule for rule, blocks in fits.items() if any(blocks)]
    return f"partly {' and '.join(partly)}" if partly and network.family == "other" else network.family


def wiring_name(space: Space, block: Block) -> str | None:
    return next((rule for rule in space.rules if _follows(space, rule, block)), None) or family_of(block.sources)


def _follows(space: Space, rule: str, block: Block) -> bool:
    return space.rules[rule].get(block.layers) == block.sources
