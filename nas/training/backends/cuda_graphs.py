"""A whole training step as one CUDA graph. These networks are hundreds of tiny kernels, so launches dominate."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[[], None]

_TOLERANCE = 0.2
"""Of the size of a step. Kernels that sum in another order move it by a few percent in bfloat16."""


def checked_replay(
    step: Step, capture: Callable[[Step], Step], state: Sequence[Tensor], weights: Sequence[Tensor], advance: Step
) -> Step | None:
    """The captured step, if it moves `weights` as the eager one does. `state` is left as it was.

    `advance` changes the batch, the rates and the seed after the capture, which shows up anything that was frozen in.
    """
    saved = [tensor.detach().clone() for tensor in state]

    @torch.no_grad()
    def restore() -> None:
        torch._foreach_copy_(list(state), saved)

    def movement(run: Step) -> Tensor:
        restore()
        advance()
        before = _flatten(weights)
        run()
        return _flatten(weights) - before

    try:
        replay = capture(step)
        replayed, eager = movement(replay), movement(step)
        return replay if (replayed - eager).norm() <= _TOLERANCE * eager.norm() else None
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:  # An operation that this device or driver cannot capture.
        return None
    finally:
        restore()


def _flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])
