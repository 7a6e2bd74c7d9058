"""What a report calls each network and each wiring. One thing has one name all over the page."""

from dataclasses import replace

from nas.reporting.exhibits import distinct
from nas.storage.studies.points import Point
from nas.storage.studies.snapshot import Study
from search_spaces.architecture import Block
from search_spaces.outside import Network
from search_spaces.space import Space
from search_spaces.wiring import Rule, family_of, wire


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


def rule_settings(space: Space, point: Point) -> list[str | None]:
    """For each block that was drawn from the six settings and has no name, such as "near 2, far 1, with input"."""

    def settings(number: int, block: Block) -> str | None:
        if not point.trial.params or wiring_name(space, block):
            return None
        rule = space.rule_of(point.trial.params, number)
        return _in_words(_rounded(rule, block)) if rule else None

    return [settings(number, block) for number, block in enumerate(point.architecture.blocks, 1)]


def _rounded(rule: Rule, block: Block) -> Rule:
    """To the fewest decimals that give the same links."""
    shorter = (replace(rule, gap=rule.gap and round(rule.gap, n), spread=round(rule.spread, n)) for n in range(5))
    return next((each for each in shorter if wire(each, block.layers) == block.sources), rule)


def _in_words(rule: Rule) -> str:
    long_links = f"gap {rule.gap:.12g}, spread {rule.spread:.12g}, period {rule.period}, " if rule.gap else ""
    return f"near {rule.near}, {long_links}far {rule.far}, {'with' if rule.input else 'without'} input"


def wiring_name(space: Space, block: Block) -> str | None:
    return next((rule for rule in space.rules if _follows(space, rule, block)), None) or family_of(block.sources)


def _follows(space: Space, rule: str, block: Block) -> bool:
    return space.rules[rule].get(block.layers) == block.sources
