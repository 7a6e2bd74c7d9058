"""One network's training, a step at a time. A step never waits for the host."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from nas.models.classifier import Classifier, move_to
from nas.system.devices import activate, capture_graph, has_native_bfloat16
from nas.system.streams import open_stream
from nas.training.backends.cpu import speed_up_on_cpu
from nas.training.backends.cuda_graphs import Step, checked_replay
from nas.training.backends.gpu import speed_up_on_gpu
from nas.training.batches import Batches, DeviceImages
from nas.training.evaluation import Evaluation
from nas.training.initialisation import initialise
from nas.training.optimisers import Optimisers, rate_factor
from nas.training.regularisers import DeepSupervision, set_stochastic_depth

EAGER_STEPS = 3
_CURVE_POINTS = 40


class Trainer:
    """Its work on the device goes to `stream`. Wait for that before reading a tensor."""

    def __init__(self, evaluation: Evaluation, held: DeviceImages, slot: int = 0) -> None:
        activate(device := held.device)
        self.evaluation, self.device, self.stream = evaluation, device, open_stream(device, slot)
        self.done, self.seconds = 0, 0.0
        self.bfloat16 = has_native_bfloat16(device)
        recipe, images, info = evaluation.recipe, evaluation.split.training, evaluation.split.info
        plan, self._supervision = evaluation.model.plan, None
        with self.stream.current():
            self.model = _initial_model(evaluation, held)
            self.fast_paths = ("bfloat16",) * self.bfloat16 + self._speed_up_network()
            self.losses = torch.zeros(evaluation.steps, device=device)
            self._loss = torch.zeros((), device=device)
            if recipe.deep_supervision and plan and len(plan.blocks) > 1:
                self._supervision = DeepSupervision(self.model.network, plan).to(device)
            self._trained = nn.ModuleDict(
                {"model": self.model} | ({"supervision": self._supervision} if self._supervision else {})
            )
            self._optimisers = Optimisers(self._trained, recipe, device)
            self.fast_paths += self._optimisers.fast_paths
            self._batches = Batches(
                images, recipe, seed=evaluation.seed, flips=info.flips, balanced=info.balanced, held=held
            )
        self._replay: Step | None = None
        self._draws_at_random = recipe.draws_at_random or plan is None
        self._capture_at = EAGER_STEPS if device.type == "cuda" and not evaluation.model.is_own_code else -1

    def step(self) -> None:
        if self.done == self._capture_at:
            self._capture()
        with self.stream.current():
            self._prepare(self.done)
            (self._replay or self._update)()
            self.losses[self.done] = self._loss
        self.stream.mark_step()
        self.done += 1

    @torch.no_grad()
    def finish(self) -> Classifier:
        """The trained model. BatchNorm's running statistics lag behind the weights, most of all in a short run."""
        self.stream.wait()
        self._replay = None  # Scoring can use the memory of the graph and the gradients.
        self._trained.zero_grad()
        if self._supervision:
            self._supervision.detach_from_network()
        if self.evaluation.recipe.stochastic_depth and (plan := self.evaluation.model.plan):
            set_stochastic_depth(self.model.network, plan, 0)
        if images := self.evaluation.recipe.fresh_statistics:
            with self.stream.current():
                update_bn(self._first_batches(math.ceil(images / self.evaluation.recipe.batch)), self.model)
        self.stream.wait()
        return self.model.eval()

    def _speed_up_network(self) -> tuple[str, ...]:
        plan, recipe = self.evaluation.model.plan, self.evaluation.recipe
        if self.device.type != "cpu":
            return speed_up_on_gpu(self.model.network, plan, recipe, self.device)
        return speed_up_on_cpu(self.model.network, plan, recipe) if plan and not self.bfloat16 else ()

    def _first_batches(self, count: int) -> Iterator[Tensor]:
        for step in range(min(count, self.done, self._batches.steps_per_epoch)):
            self._prepare(step)
            yield self._batches.load()[0]

    def curve(self) -> tuple[float, ...]:
        """The mean training loss of each stretch of the run."""
        self.stream.wait()
        stretches = self.losses[: self.done].cpu().tensor_split(min(self.done, _CURVE_POINTS))
        return tuple(round(float(stretch.mean()), 3) for stretch in stretches)

    def checkpoint(self) -> dict[str, Tensor]:
        self.stream.wait()
        return self._state() | {"progress": torch.tensor([self.done, self.seconds], dtype=torch.float64)}

    def restore(self, checkpoint: Mapping[str, Tensor]) -> None:
        with self.stream.current():
            self._update()  # Optimisers make their state in their first step.
            with torch.no_grad():
                for name, tensor in self._state().items():
                    tensor.copy_(checkpoint[name])
        done, self.seconds = checkpoint["progress"].tolist()
        self.done = int(done)
        if self._capture_at >= 0:
            self._capture_at += self.done

    def _state(self) -> dict[str, Tensor]:
        return self._trained.state_dict() | self._optimisers.state() | {"losses": self.losses}

    def _prepare(self, step: int) -> None:
        evaluation = self.evaluation
        self._batches.choose(step)
        self._optimisers.scale_rates(rate_factor(evaluation.recipe, step, evaluation.steps))
        if self._draws_at_random:
            torch.manual_seed(evaluation.seed * 1_000_003 + step)

    def _update(self) -> None:
        images, labels = self._batches.load()
        self._trained.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False) if self.bfloat16 else nullcontext():
            logits = self.model(images)
        loss = functional.cross_entropy(logits.float(), labels, label_smoothing=self.evaluation.recipe.label_smoothing)
        extra = self.evaluation.recipe.deep_supervision * self._supervision.loss(labels) if self._supervision else None
        (loss if extra is None else loss + extra).backward()
        self._optimisers.step()
        self._loss.copy_(loss.detach())

    def _capture(self) -> None:
        state, weights = list(self._state().values()), list(self.model.parameters())
        with self.stream.current():
            self._optimisers.scale_rates(0)
            self._replay = checked_replay(self._update, capture_graph, state, weights, lambda: self._prepare(self.done))
        if self._replay:
            self.fast_paths += ("CUDA graph",)
        else:
            self.stream.forget_capture()
            warnings.warn(
                "The step could not be captured as a CUDA graph that matches it, so it runs eagerly.", stacklevel=1
            )


def _initial_model(evaluation: Evaluation, held: DeviceImages) -> Classifier:
    model, recipe, split = evaluation.model, evaluation.recipe, evaluation.split
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(evaluation.seed)
        classifier = Classifier(model.build(recipe.dropout), split.info.classes, model.shape, split.info.scale)
    move_to(classifier, held.device)
    initialise(classifier, model.plan, recipe, held.of(split.training).sample, evaluation.seed)
    if model.plan and recipe.stochastic_depth:
        set_stochastic_depth(classifier.network, model.plan, recipe.stochastic_depth)
    return classifier
