from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.muon_precision import emulated_tf32
from nas.data.images import Images
from nas.models.classifier import logits_of, to_unit_range
from nas.models.model import Model, PlannedModel, build
from nas.timing.runtimes.eager_torch import TorchRuntime
from nas.timing.timer import Timer
from nas.training.backends.cuda_graphs import checked_replay
from nas.training.backends.winograd import WinogradBlock, use_winograd
from nas.training.batches import Batches, DeviceImages
from nas.training.evaluation import Evaluation, Split
from nas.training.muon import agrees_with_float32, orthogonalise
from nas.training.optimisers import rate_factor
from nas.training.recipes import RECIPES, named_recipe
from nas.training.runner import Runner
from nas.training.scoring import score
from nas.training.training_queue import evaluate
from search_spaces.architecture import Block
from search_spaces.costs import Costs
from search_spaces.plan import plan_network
from search_spaces.presets import resolve_architecture
from search_spaces.shapes import CIFAR_SHAPE, Shape
from search_spaces.wiring import FAMILIES, wire
from tests.conftest import FIXTURES
from tests.image_sets import noise

CPU = torch.device("cpu")
SMALL = resolve_architecture(FIXTURES / "small.json")


def model_of(arch, shape=CIFAR_SHAPE):
    return PlannedModel(resolve_architecture(arch), shape, 10)


def training_of(digits, recipe="fast", epochs=2, architecture=SMALL, seed=0):
    fit, select, _ = digits.search_splits()
    chosen = named_recipe(recipe, digits.info, len(fit), epochs)
    return Evaluation(model_of(architecture, digits.info.shape), chosen, seed, Split(digits.info, fit, select))


def trainer_of(evaluation, device=CPU):
    return Runner(device).trainer(evaluation)


def error_after(digits, trainer):
    while trainer.done < trainer.evaluation.steps:
        trainer.step()
    return score(trainer.finish(), trainer.evaluation.split.scored, balanced=False).error


def wired(family, layer="conv-relu"):
    block = Block(sources=wire(FAMILIES[family], 6), growth=12, transition=24)
    return SMALL.model_copy(update={"layer": layer, "blocks": (block, block)})


def one_epoch(images, recipe, epoch=0, **options):
    batches = Batches(
        images, recipe, **({"seed": 0, "flips": False, "balanced": False, "held": DeviceImages(CPU)} | options)
    )
    steps = range(epoch * batches.steps_per_epoch, (epoch + 1) * batches.steps_per_epoch)
    return map(torch.cat, zip(*((batches.choose(step), batches.load())[1] for step in steps), strict=True))


@pytest.mark.parametrize("layer", ["conv-relu", "bn-relu-conv", "conv-bn-relu"])
@pytest.mark.parametrize("family", ["dense", "chain"])
def test_fast_learns_every_kind_of_layer_dense_or_sparse(digits, layer, family):
    assert error_after(digits, trainer_of(training_of(digits, epochs=5, architecture=wired(family, layer)), CPU)) < 10


@pytest.mark.parametrize("recipe", ["shortnet", "densenet"])
def test_the_papers_recipes_learn(digits, recipe):
    architecture = wired("densenet", "bn-relu-conv") if recipe == "densenet" else SMALL
    assert error_after(digits, trainer_of(training_of(digits, recipe, 8, architecture), CPU)) < 30


def test_the_papers_schedules():
    assert [rate_factor(RECIPES["shortnet"], e, 200) for e in (0, 74, 75, 149, 150)] == [1, 1, 0.5, 0.5, 0.25]
    assert [rate_factor(RECIPES["densenet"], e, 300) for e in (149, 150, 225)] == pytest.approx([1, 0.1, 0.01])


def test_bfloat16_learns(digits):
    trainer = trainer_of(training_of(digits, epochs=0.6), CPU)
    trainer.bfloat16 = True
    assert error_after(digits, trainer) < 40


def test_an_epoch_shows_each_image_once_and_two_show_it_both_ways():
    images, recipe = (
        Images.of(noise(64, 8), np.arange(64), np.arange(64)),
        RECIPES["fast"].model_copy(update={"shift": 0}),
    )
    original = to_unit_range(torch.from_numpy(images.pixels))
    plain, labels = one_epoch(images, recipe)
    assert plain.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(plain[labels.argsort()], original)
    epochs = (one_epoch(images, recipe, epoch, flips=True) for epoch in (0, 1))
    first, second = (batch[labels.argsort()] for batch, labels in epochs)
    assert torch.equal(first, second.flip(-1))
    assert 10 < (first == original).flatten(1).all(1).sum() < 54


def test_shifts_reach_as_far_as_the_recipe_says():
    pixels = np.zeros((640, 32, 32, 3), np.uint8)
    pixels[:, 16, 16] = 255
    shifted, _ = one_epoch(Images.of(pixels, np.arange(640), np.arange(640)), RECIPES["densenet"])
    for positions in shifted[:, 0].nonzero()[:, 1:].T:
        assert set(positions.tolist()) == set(range(12, 21))


@pytest.mark.parametrize(("size", "side"), [(32, 8), (16, 4)])
def test_long_greys_out_one_whole_square_anywhere_in_the_image(size, side):
    images = Images.of(np.zeros((640, size, size, 3), np.uint8), np.arange(640), np.arange(640))
    batch, _ = one_epoch(images, RECIPES["long"])
    grey = batch[:, 0] > 0
    assert grey.sum((1, 2)).unique().tolist() == [side**2]
    assert grey.any(1).sum(1).unique().tolist() == grey.any(2).sum(1).unique().tolist() == [side]
    assert grey.any(0)[0].any() and grey.any(0)[-1].any()
    assert not images.pixels.any()


def test_balanced_training_draws_the_classes_equally():
    images = Images.of(noise(128, 8), np.array([0] * 120 + [1] * 8), np.arange(128))
    _, labels = one_epoch(images, RECIPES["fast"], balanced=True)
    assert labels.bincount().tolist() == [64, 64]


def test_networks_start_alike_on_the_links_that_they_share(digits):
    def layer_four(family, seed=0):
        trainer = trainer_of(training_of(digits, "densenet", architecture=wired(family), seed=seed), CPU)
        return torch.nn.functional.normalize(
            trainer.model.network.block1.layers[3].conv.weight[:, -12:].flatten(), dim=0
        )

    torch.testing.assert_close(layer_four("dense"), layer_four("chain"))
    assert layer_four("dense") @ layer_four("dense", seed=1) < 0.2


def test_muon_keeps_the_directions_and_evens_out_their_lengths():
    stacks = [torch.randn(2, 8, 40) * 1e-6, torch.randn(1, 8, 30) * 100, torch.randn(3, 50, 6)]
    for stack, result in zip(stacks, orthogonalise(stacks, torch.tensor(2.0)), strict=True):
        left, _, right = torch.linalg.svd(stack, full_matrices=False)
        core = left.mT @ result @ right.mT / 2
        lengths = core.diagonal(dim1=1, dim2=2)
        assert 0.6 < lengths.min() <= lengths.max() < 1.3
        torch.testing.assert_close(core, lengths.diag_embed(), atol=1e-2, rtol=0)
    assert not orthogonalise([torch.zeros(1, 4, 9)], torch.tensor(1.0))[0].any()


@pytest.mark.parametrize("rank", [1, 3, 32])
def test_tf32_hardly_moves_muons_step_even_for_a_gradient_of_low_rank(rank):
    torch.manual_seed(rank)
    stacks = [torch.randn(4, 32, rank) ** 3 @ torch.randn(4, rank, 576) ** 3]
    (plain,), (rounded,) = (orthogonalise(stacks, torch.tensor(1.0), each) for each in (torch.matmul, emulated_tf32))
    assert 0 < (rounded - plain).norm() < 0.15 * plain.norm()


def test_a_quicker_product_is_trusted_only_if_it_agrees_with_float32():
    assert agrees_with_float32(emulated_tf32, CPU)
    assert not agrees_with_float32(lambda left, right: left.round() @ right, CPU)


def test_scoring_sees_the_images_as_they_are(digits):
    trainer, select = trainer_of(training_of(digits, "densenet"), CPU), digits.search_splits().select
    trainer.step()
    logits = logits_of(trainer.model, select.pixels)
    torch.testing.assert_close(logits, trainer.model(to_unit_range(torch.from_numpy(select.pixels))))
    assert score(trainer.model, select, False) == score(trainer.model, select, False)


def test_a_diverged_loss_is_an_error(digits):
    training = training_of(digits, "densenet")
    outcome, classifier = evaluate(
        Runner(CPU), replace(training, recipe=training.recipe.model_copy(update={"rate": 1e20}))
    )
    assert outcome.failure.startswith("diverged: the loss") and classifier is None


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_restored_training_ends_with_the_same_weights(digits, recipe):
    training = training_of(digits, recipe)
    training = replace(training, recipe=training.recipe.model_copy(update={"dropout": 0.1, "epochs": 0.5}))
    unbroken, resumed = trainer_of(training, CPU), trainer_of(training, CPU)
    for step in range(6):
        if step == 3:
            resumed.restore(unbroken.checkpoint())
        unbroken.step()
    while resumed.done < 6:
        resumed.step()
    torch.testing.assert_close(resumed.finish().state_dict(), unbroken.finish().state_dict(), rtol=0, atol=0)


def test_a_step_reads_nothing_on_the_host_and_uses_no_cpu_tensor(digits):
    """A read of a `meta` tensor raises. Adam is left out: only its kernel for real devices counts on the device."""

    class NoStrayTensors(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            tensors = [each for each in torch.utils._pytree.tree_leaves(arguments) if torch.is_tensor(each)]
            assert all(tensor.is_meta for tensor in tensors), operation
            seen.add(operation)
            return operation(*arguments, **(options or {}))

    trainer, seen = trainer_of(training_of(digits), torch.device("meta")), set()
    del trainer._optimisers.parts[1]
    trainer.step()
    with NoStrayTensors():
        trainer.step()
    assert {torch.ops.aten.convolution_backward.default, torch.ops.aten.baddbmm.default} <= seen


@pytest.mark.parametrize("freezes_the_rate", [False, True])
def test_a_captured_step_is_trusted_only_if_it_matches_the_eager_one(freezes_the_rate):
    weight, rate = torch.ones(3), torch.tensor(0.0)

    def capture(step):
        step()
        return (lambda frozen=float(rate): weight.sub_(frozen)) if freezes_the_rate else step

    replay = checked_replay(lambda: weight.sub_(rate), capture, [weight], [weight], lambda: rate.fill_(0.5))
    assert (replay is None) == freezes_the_rate
    assert weight.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("size", "tile"),
    [((2, 2), 2), ((5, 3), 2), ((4, 4), 4), ((7, 13), 4), ((3, 3), 8), ((16, 16), 8), ((27, 9), 8)],
    ids=str,
)
@pytest.mark.parametrize("transition", [5, None])
@pytest.mark.parametrize("layer", ["conv-relu", "conv-bn-relu"])
@pytest.mark.parametrize("family", ["dense", "power-of-two", "harmonic"])
def test_a_winograd_block_gives_the_plain_ones_outputs_and_gradients(family, layer, transition, size, tile):
    torch.manual_seed(0)
    block = Block(sources=wire(FAMILIES[family], 4), growth=(6, 10, 4, 8), transition=transition)
    stem = SMALL.stem.model_copy(update={"stride": 1, "kernel": 3})
    plain = (
        model_of(SMALL.model_copy(update={"layer": layer, "stem": stem, "blocks": (block,)}), Shape(3, *size))
        .build()
        .block1
    )
    features = torch.randn(5, stem.channels, *size, requires_grad=True)
    upstream = torch.randn_like(plain(features)) / max(size)
    for chain in (*plain.layers, plain.transition) if transition else plain.layers:
        chain.relu = torch.nn.Softplus()  # Rounding can tip a ReLU, which changes a gradient by far more.

    def results(module):
        output = module(features)
        return output, *torch.autograd.grad(output, [features, *plain.parameters()], upstream)

    assert WinogradBlock(plain, tile).state_dict().keys() == plain.state_dict().keys()
    for ours, expected in zip(results(WinogradBlock(plain, tile)), results(plain), strict=True):
        torch.testing.assert_close(ours, expected, rtol=0, atol=1e-3 * max(1, expected.abs().max().item()))


@pytest.mark.parametrize(
    ("preset", "expected"),
    [("shortnet2-43", [True, True, True, False]), ("densenet-40-12", [False] * 3), ("densenet-bc-100-12", [False] * 3)],
)
def test_winograd_runs_only_the_blocks_that_gain_by_it(preset, expected):
    network = build(preset)
    use_winograd(network, plan_network(resolve_architecture(preset)), 32)
    assert [isinstance(block, WinogradBlock) for block in network.children()][1:-1] == expected


class Linear(Model):
    def __init__(self, shape):
        self.name, self.key, self.shape, self.num_classes = "linear", "linear", shape, 10
        self.costs = Costs(10 * shape.values + 10, 10 * shape.values, 40, 40, 1)

    def build(self, dropout=0):
        return torch.nn.Sequential(torch.nn.Conv2d(self.shape.channels, 10, self.shape[1:]), torch.nn.Flatten())


@pytest.mark.parametrize("model", [Linear, partial(model_of, wired("dense"))], ids=["without a plan", "planned"])
def test_any_model_trains_and_is_timed_on_images_of_any_shape(digits, model):
    evaluation, shape = training_of(digits, "long", epochs=5), Shape(1, 16, 12)
    info, *parts = vars(evaluation.split).values()
    split = Split(info, *(part.with_pixels(part.pixels[:, :, 2:14, :1].copy()) for part in parts))
    assert evaluate(Runner(CPU), replace(evaluation, model=model(shape), split=split)).outcome.score.error < 30
    assert Timer(TorchRuntime(CPU), 1, shape).time(model(shape)).ms > 0
