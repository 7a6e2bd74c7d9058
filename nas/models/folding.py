"""A network as it is deployed: BatchNorm folded into its neighbours wherever that is exact."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


@torch.no_grad()
def fold_batch_norm[ModuleT: nn.Module](module: ModuleT) -> ModuleT:
    """A copy for inference. A BatchNorm that feeds a ReLU or a zero-padded convolution has to stay."""
    folded = deepcopy(module).eval()
    for sequence in [part for part in folded.modules() if isinstance(part, nn.Sequential)]:
        for (name, first), (next_name, second) in pairwise(list(sequence.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(sequence, name, fuse_conv_bn_eval(first, second))
                delattr(sequence, next_name)
        _fold_into_linear(sequence)
    return folded.requires_grad_(False)


def _fold_into_linear(sequence: nn.Sequential) -> None:
    match [part for part in sequence if not isinstance(part, nn.Flatten | nn.AdaptiveAvgPool2d)]:
        case [nn.BatchNorm2d() as norm, nn.Linear() as linear, *_]:
            assert norm.running_var is not None and norm.running_mean is not None
            scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
            shift = norm.bias - norm.running_mean * scale
            pixels = linear.in_features // norm.num_features
            linear.bias.add_(linear.weight @ shift.repeat_interleave(pixels))
            linear.weight.mul_(scale.repeat_interleave(pixels))
            del sequence.norm
