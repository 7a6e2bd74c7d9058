"""The forward and backward passes of a separable layer, with few passes over its features.

The depthwise convolution gives `filtered`, and the 1×1 convolution `mixed`. The BatchNorm between them never touches
the features: its scales go into the 1×1 weights. So do the scales and means in the gradients of both BatchNorms.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from nas.training.backends.long_rows import long_rows

_LEAST_SLOPE = 1e-18
_MAX_NARROW_WEIGHTS = 64**2


class Parts(NamedTuple):
    """A layer's modules, under their names there. A ReLU follows them."""

    depthwise_conv: nn.Conv2d
    depthwise_norm: nn.BatchNorm2d
    conv: nn.Conv2d
    norm: nn.BatchNorm2d


def run_separable(parts: Parts, features: Tensor) -> Tensor:
    """What the parts give in training, with the ReLU."""
    depthwise, inner, pointwise, outer = parts
    parameters = depthwise.weight, inner.weight, inner.bias, pointwise.weight, outer.weight, outer.bias
    output: Tensor = _Separable.apply(parts, _channels_last(features), *parameters)
    return output


class _Scales(NamedTuple):
    """A BatchNorm's, for one batch."""

    inverse_std: Tensor
    with_weight: Tensor


class _Separable(Function):
    @staticmethod
    def forward(ctx: Any, parts: Parts, features: Tensor, *_parameters: Tensor) -> Tensor:
        depthwise, inner, pointwise, outer = ctx.parts = parts
        filtered = _channels_last(depthwise(features))
        rows = long_rows(filtered.shape)
        mean, variance = rows.moments(filtered)
        ctx.inner_scales = _take_statistics(inner, mean, variance, rows.pixels)

        # Centred by this bias, `mixed` lacks only the constant that the outer BatchNorm would take off again.
        matrix = pointwise.weight.flatten(1)
        folded = matrix * ctx.inner_scales.with_weight
        mixed = _channels_last(functional.conv2d(filtered, _as_kernels(folded), folded.mv(mean).neg_()))
        rows = long_rows(mixed.shape)
        variance = rows.sums(mixed, mixed)[0].div_(rows.pixels)
        ctx.outer_scales = _take_statistics(outer, matrix.mv(inner.bias), variance, rows.pixels)

        scale, shift = rows.repeat(ctx.outer_scales.with_weight), rows.repeat(outer.bias)
        output = torch.empty_like(mixed)
        torch.addcmul(shift, rows.of(mixed), scale, out=rows.of(output)).relu_()
        ctx.save_for_backward(features, filtered, mixed, output, mean, matrix, folded)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, filtered, mixed, output, mean, matrix, folded = ctx.saved_tensors
        depthwise, inner, outer = ctx.parts.depthwise_conv, ctx.inner_scales, ctx.outer_scales
        rows, outer_scale = long_rows(mixed.shape), outer.with_weight.unsqueeze(1)

        # The true gradient of `mixed` is `outer_scale * (of_mixed - of_outer_bias / pixels)`.
        of_mixed = _channels_last(torch.ops.aten.threshold_backward.default(gradient, output, 0))
        products, of_outer_bias = rows.sums(of_mixed, mixed)
        of_outer_weight = products.mul_(outer.inverse_std)
        slope = rows.repeat(of_outer_weight * outer.inverse_std)
        rows.of(of_mixed).addcmul_(rows.of(mixed), slope, value=-1 / rows.pixels)
        of_folded = _outer_products(of_mixed, filtered).addr_(of_outer_bias, mean, alpha=-1).mul_(outer_scale)
        of_inner_weight = (of_folded * matrix).sum(0).mul_(inner.inverse_std)

        # The true gradient of `filtered` is what comes back through the weights, plus `slope * (filtered - mean)`.
        # Divided by the slope, that is a convolution added to `filtered`. The depthwise kernels multiply it back.
        slope = (of_inner_weight * inner.inverse_std).mul_(inner.with_weight).div_(-rows.pixels)
        slope.masked_fill_(slope.abs() < _LEAST_SLOPE, _LEAST_SLOPE)
        back = (folded * outer_scale).div_(slope).T.contiguous()
        constant = mean.addmv(back, of_outer_bias, beta=-1, alpha=-1 / rows.pixels)
        of_filtered, slope = _add_convolution(filtered, of_mixed, back, constant), slope.view(-1, 1, 1, 1)
        del of_mixed  # Its memory can hold the next result.
        of_features, of_kernels = _through_depthwise(of_filtered, features, depthwise.weight * slope, depthwise.stride)
        return (
            None,
            of_features,
            of_kernels.mul_(slope),
            of_inner_weight,
            torch.zeros_like(mean),  # The outer BatchNorm undoes the inner one's bias.
            _as_kernels(of_folded.mul_(inner.with_weight)),
            of_outer_weight,
            of_outer_bias,
        )


def _take_statistics(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, pixels: int) -> _Scales:
    """It also updates the running statistics, as the module's own forward pass would."""
    assert norm.running_mean is not None and norm.running_var is not None and norm.num_batches_tracked is not None
    norm.num_batches_tracked.add_(1)
    share = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, share)
    norm.running_var.lerp_(variance * (pixels / (pixels - 1)), share)
    inverse_std = (variance + norm.eps).rsqrt_()
    return _Scales(inverse_std, norm.weight * inverse_std)


def _outer_products(gradient: Tensor, features: Tensor) -> Tensor:
    """Their sum over the pixels. oneDNN's convolution is the faster way for few channels, and far slower for many."""
    written, read = gradient.shape[1], features.shape[1]
    if written * read <= _MAX_NARROW_WEIGHTS:
        kernels: Tensor = conv2d_weight(features, (written, read, 1, 1), gradient)
        return kernels.flatten(1)
    parts = math.gcd(len(features), torch.get_num_threads())  # Threads share one such product badly.
    left, right = (each.permute(0, 2, 3, 1).view(parts, -1, each.shape[1]) for each in (gradient, features))
    return torch.bmm(left.mT, right).sum(0)


def _add_convolution(total: Tensor, features: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """In place. oneDNN adds as it writes, so the sum takes no pass of its own."""
    torch.autograd.graph.increment_version(total)  # A second backward pass must fail, and not read the sum.
    result: Tensor = torch.ops.mkldnn._convolution_pointwise_.binary(
        total, features, _as_kernels(matrix), bias, (0, 0), (1, 1), (1, 1), 1, "add", 1, None, [], None
    )
    return result


def _through_depthwise(
    gradient: Tensor, features: Tensor, kernels: Tensor, stride: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """The gradients of the features and of the kernels."""
    padding, channels, is_strided = [kernels.shape[-1] // 2] * 2, len(kernels), stride != (1, 1)
    of_features, of_kernels, _ = torch.ops.aten.convolution_backward.default(
        gradient, features, kernels, None, stride, padding, (1, 1), False, (0, 0), channels, (is_strided, True, False)
    )
    if not is_strided:  # oneDNN's forward kernel is the faster one.
        of_features = functional.conv2d(gradient, kernels.flip(2, 3), padding=padding, groups=channels)
    return of_features, of_kernels


def _as_kernels(matrix: Tensor) -> Tensor:
    return matrix.view(*matrix.shape, 1, 1)


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)
