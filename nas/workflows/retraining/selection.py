"""From what a user asks for to the architectures to retrain, and their recipe."""

from collections.abc import Sequence
from typing import get_args

from nas.data.description import DataInfo
from nas.models.model import resolve_network
from nas.sampling.rivals import Pick, pick
from nas.stats.comparison import MAX_SEEDS
from nas.storage.studies.points import useful
from nas.storage.studies.snapshot import Study
from nas.training.recipe_files import RecipeChoice
from nas.training.recipes import RECIPES, Recipe
from nas.workflows.options import RetrainRequest
from search_spaces.errors import InputError, look_up
from search_spaces.outside import Network, Outside
from search_spaces.presets import (
    PRESET_TRAININGS,
    distinct_by_name,
    name_from_key,
)
from search_spaces.widths import widen

MAX_WIDENING = 10


def check_request(request: RetrainRequest) -> None:
    if request.recipe is not None:
        RecipeChoice.of(request.recipe)
    if request.widen is not None and not 1 / MAX_WIDENING <= request.widen <= MAX_WIDENING:
        raise InputError(f"--widen must be {1 / MAX_WIDENING:g} to {MAX_WIDENING}, not {request.widen:g}.")
    if not 1 <= request.seeds <= MAX_SEEDS:
        raise InputError(f"--seeds must be 1 to {MAX_SEEDS}, not {request.seeds}.")


def needs_study(request: RetrainRequest) -> bool:
    return request.study is not None or _names_points(request) or not request.archs


def choose_architectures(request: RetrainRequest, study: Study | None) -> Sequence[Network]:
    chosen = [resolve_network(arch) for arch in request.archs]
    if study:
        which = request.pick or (None if _names_points(request) or request.archs else "recommended")
        if (which or request.front) and not study.front:
            raise InputError(f"The study '{study.location.name}' has no front yet. Search on, or give --trial N.")
        points = [study.point(number) for number in request.trials]
        if request.front:
            points += useful(study.front)
        if which:
            picks = {name: name for name in get_args(Pick)}
            points.append(pick(study, look_up("--pick", which, picks)))
        chosen = [*(point.architecture for point in points), *chosen]
    if request.widen is not None and not chosen:
        raise InputError("--widen leaves the pins as they are. Give --trial, --pick, --front or --arch with it.")
    if request.widen and request.widen != 1:
        chosen = [_widened(architecture, request.widen) for architecture in chosen]
    if study and request.pins:
        chosen = [*study.settings.pins, *chosen]
    if not chosen:
        raise InputError("The study has no pins. Give --trial, --pick, --front or --arch.")
    return distinct_by_name(chosen)


def choose_recipe(request: RetrainRequest, architectures: Sequence[Network], data: DataInfo, images: int) -> Recipe:
    choice, epochs = choose_training(request, architectures)
    recipe = choice.for_data(data, images, epochs)
    outside = [each.name for each in architectures if isinstance(each, Outside)]
    if outside and (recipe.stochastic_depth or recipe.deep_supervision):
        raise InputError(f"stochastic_depth and deep_supervision need a wiring, and {outside[0]} has none.")
    return recipe


def choose_training(request: RetrainRequest, architectures: Sequence[Network]) -> tuple[RecipeChoice, float | None]:
    """A recipe, and its epochs unless they are its own.

    One for all, so that they can be compared: by default as long as the longest that any would get alone.
    """
    usual = "fast", RECIPES["fast"].epochs
    defaults = [PRESET_TRAININGS.get(name_from_key(each.key), usual) for each in architectures]
    name, epochs = max(defaults, key=lambda default: default[1])
    if request.epochs is None and request.recipe in (None, name):
        return RecipeChoice.of(name), epochs
    return RecipeChoice.of(request.recipe or name), request.epochs


def _widened(network: Network, factor: float) -> Network:
    if isinstance(network, Outside):
        raise InputError(f"--widen cannot change {network.name}. Retrain it in a command of its own, or as a pin.")
    return widen(network, factor)


def _names_points(request: RetrainRequest) -> bool:
    return bool(request.trials or request.pick or request.front or request.pins)
