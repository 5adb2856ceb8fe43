"""PyTorch's form of the rows in matrix_test.cpp, image_test.cpp and loss_test.cpp."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from inputs import constant, joined, mask, positions
from torch import Tensor
from torch.nn import functional as F

Op = Callable[..., Tensor]


def attend(*x: Tensor, causal: bool = False, window: int = 0, padded: bool = False) -> Tensor:
    """Two heads. The last query stands at the last key."""
    q, k, v = x[:3] if len(x) > 1 else x[0].chunk(3, -1)
    (batch, queries, width), keys = q.shape, k.shape[1]
    age = (torch.arange(queries)[:, None] + keys - queries - torch.arange(keys)).expand(batch, 1, -1, -1)
    visible = torch.ones_like(age, dtype=torch.bool)
    if causal:
        visible &= age >= 0
    if window:
        visible &= age.abs() < window
    if padded:
        visible &= ~mask([batch, 1, 1, keys])
    if len(x) == 4:
        slots = (age[:, 0] + (0 if causal else window - 1)).clamp(0, x[3].shape[1] - 1)
        visible = x[3][:, slots].transpose(0, 1).masked_fill(~visible, -torch.inf)
    q, k, v = (part.reshape(*part.shape[:2], 2, width // 2).transpose(1, 2) for part in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2)


def recur(x: Tensor, *rest: Tensor, lstm: bool) -> Tensor:
    directions, hidden = len(rest) // 4, rest[1].shape[1]
    weights, state = rest[: 4 * directions], rest[4 * directions :]
    kind: Any = torch.nn.LSTM if lstm else torch.nn.GRU
    layer = kind(x.shape[2], hidden, batch_first=True, bidirectional=directions == 2).double()
    named = dict(zip(layer.state_dict(), weights, strict=True))
    start = None if not state else state if lstm else state[0]
    y, last = torch.func.functional_call(layer, named, (x, start))
    return joined([y, *last])


def normed(x: Tensor, weight: Tensor, bias: Tensor, training: bool = True) -> Tensor:
    return F.batch_norm(x, constant(weight.shape), constant(weight.shape, 0.5, 2), weight, bias, training)


def running_statistics(x: Tensor) -> Tensor:
    mean, variance = constant(x.shape[1:2]), constant(x.shape[1:2], 0.5, 2)
    F.batch_norm(x, mean, variance, training=True)
    return joined([mean, variance])


def fused(act: Op, training: bool | None = None, pool: int | tuple[int, int] = 1, padding: int = 1) -> Op:
    """act(max_pool(norm(conv(x))) + add), with no norm if `training` is None."""

    def op(x: Tensor, weight: Tensor, bias: Tensor, *rest: Tensor) -> Tensor:
        convolve: Op = F.conv1d if x.dim() == 3 else F.conv2d
        max_pool: Op = F.max_pool1d if x.dim() == 3 else F.max_pool2d
        y = convolve(x, weight, bias, padding=padding)
        if training is not None:
            y, rest = normed(y, rest[0], rest[1], training), rest[2:]
        return act(max_pool(y, pool) + sum(rest))

    return op


def sampled(logits: Tensor, hard: bool) -> Tensor:
    soft = ((logits + constant(logits.shape)) / 0.7).softmax(-1)
    return F.one_hot(soft.argmax(-1), soft.shape[-1]) + (soft - soft.detach()) if hard else soft


def classify(logits: Tensor, smoothing: float = 0, ignore: int | None = None) -> Tensor:
    labels = positions(logits.shape[:-1], logits.shape[-1]).flatten()
    if ignore is not None:
        labels[mask(labels.shape)] = ignore
    rows = logits.reshape(len(labels), logits.shape[-1])
    return F.cross_entropy(rows, labels, ignore_index=-100 if ignore is None else ignore, label_smoothing=smoothing)


def kept(loss: Op, x: Tensor, target: Tensor, ignore: Tensor) -> Tensor:
    return loss(x.masked_select(~ignore), target.masked_select(~ignore))


def distil(student: Tensor, temperature: float) -> Tensor:
    log_q, log_p = ((x / temperature).log_softmax(-1).flatten(0, -2) for x in (student, constant(student.shape, -4, 4)))
    return F.kl_div(log_q, log_p, reduction="batchmean", log_target=True) * temperature**2


def efficiency_penalty(gates: Tensor) -> Tensor:
    cost = (constant(gates.shape[2:], 0, 1) * gates.mean(1) ** 2).sum(1)
    return torch.where(mask(gates.shape[:1]), 0.75, cost).mean()


LAYER_OPS: dict[str, Op] = {
    # Products
    "linear": F.linear,
    "linear of a vector": F.linear,
    "linear relu": lambda x, w, b: F.linear(x, w, b).relu(),
    "linear gelu add": lambda x, w, b, add: F.gelu(F.linear(x, w, b) + add),
    "linear tanh broadcast add": lambda x, w, b, add: (F.linear(x, w, b) + add).tanh(),
    "linear adds its input": lambda x, w: F.linear(x, w) + x,
    "linear on rows of a weight": lambda x, w: F.linear(x, w[2:7]),
    "matmul": torch.matmul,
    "matmul of vectors": torch.matmul,
    "matmul vector left": torch.matmul,
    "matmul vector right": torch.matmul,
    "matmul shared right": torch.matmul,
    "matmul shared left": torch.matmul,
    "matmul broadcast": torch.matmul,
    # Attention
    "attention": attend,
    "attention padding": partial(attend, padded=True),
    "attention causal cache": partial(attend, causal=True),
    "attention causal few keys": partial(attend, causal=True),
    "attention window": partial(attend, window=2),
    "attention causal bias": partial(attend, causal=True, window=3),
    "attention bias of a long window": partial(attend, window=6),
    "self_attention": attend,
    "self_attention all masks": partial(attend, causal=True, window=2, padded=True),
    # Recurrent layers
    "lstm": partial(recur, lstm=True),
    "lstm with state": partial(recur, lstm=True),
    "lstm bidirectional": partial(recur, lstm=True),
    "gru": partial(recur, lstm=False),
    "gru bidirectional": partial(recur, lstm=False),
    # Convolution
    "conv1d": F.conv1d,
    "conv1d strided": partial(F.conv1d, stride=2, padding=2),
    "conv1d stride over kernel": partial(F.conv1d, stride=4),
    "conv1d causal": lambda x, w: F.conv1d(F.pad(x, (4, 0)), w, dilation=2),
    "conv1d causal strided": lambda x, w: F.conv1d(F.pad(x, (3, 0)), w, stride=2, groups=3),
    "conv2d": F.conv2d,
    "conv2d one channel": partial(F.conv2d, padding=1),
    "conv2d strided": partial(F.conv2d, stride=(2, 3), padding=(1, 2)),
    "conv2d dilated": partial(F.conv2d, stride=2, padding=2, dilation=(2, 3)),
    "conv2d grouped": partial(F.conv2d, groups=2),
    "conv2d depthwise": partial(F.conv2d, padding=1, groups=5),
    "partial_conv2d": lambda x, w: torch.cat([F.conv2d(x[:, :2], w, padding=1), x[:, 2:]], 1),
    "conv2d causal": lambda x, w: F.conv2d(F.pad(x, (2, 0, 1, 1)), w),
    "conv2d pointwise": fused(F.relu, padding=0),
    "conv2d pointwise strided": partial(F.conv2d, stride=2),
    "conv2d pointwise padded": partial(F.conv2d, padding=1),
    "conv2d on some channels": lambda x, w: F.conv2d(x[:, 1:3], w, padding=1),
    "conv relu add": fused(F.relu),
    "conv gelu broadcast add": fused(F.gelu),
    "conv adds its input": lambda x, w: F.conv1d(x, w, padding=1) + x,
    "conv pool relu": fused(F.relu, pool=2),
    "conv pool silu": fused(F.silu, pool=(1, 3)),
    "conv pool add": fused(F.relu, pool=2),
    "conv train relu add": fused(F.relu, training=True),
    "conv train gelu add": fused(F.gelu, training=True),
    "conv train pool": fused(F.relu, training=True, pool=2),
    "conv infer relu add": fused(F.relu, training=False),
    "conv infer pool": fused(F.relu, training=False, pool=2),
    "conv infer pool add": fused(torch.tanh, training=False, pool=2),
    "conv infer pointwise": fused(F.gelu, training=False, padding=0),
    # Pooling
    "max_pool1d": lambda x: F.max_pool1d(x, 3, 2, 1),
    "max_pool2d": lambda x: F.max_pool2d(x, 2),
    "max_pool2d tiling": lambda x: F.max_pool2d(x, (2, 3)),
    "max_pool2d overlapping": lambda x: F.max_pool2d(x, 2, 1),
    "avg_pool1d": lambda x: F.avg_pool1d(x, 2, 3),
    "avg_pool2d": lambda x: F.avg_pool2d(x, (3, 2), (2, 1), 1),
    "adaptive_max_pool1d": lambda x: F.adaptive_max_pool1d(x, 4),
    "adaptive_max_pool2d": lambda x: F.adaptive_max_pool2d(x, (2, 3)),
    "adaptive_avg_pool1d": lambda x: F.adaptive_avg_pool1d(x, 7),
    "adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x, 1),
    # Norms
    "batch_norm": normed,
    "batch_norm relu": lambda x, w, b: normed(x, w, b).relu(),
    "batch_norm relu in planes": lambda x, w, b: normed(x, w, b).relu(),
    "batch_norm relu add": lambda x, w, b, add: (normed(x, w, b) + add).relu(),
    "batch_norm infer relu": lambda x, w, b: normed(x, w, b, False).relu(),
    "batch_norm infer silu add": lambda x, w, b, add: F.silu(normed(x, w, b, False) + add),
    "batch_norm statistics": running_statistics,
    "layer_norm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    "layer_norm plain": lambda x: F.layer_norm(x, x.shape[-1:], eps=0.1),
    "group_norm": lambda x, w, b: F.group_norm(x, 3, w, b),
    "group_norm plain": lambda x: F.group_norm(x, 2),
    # Softmax
    "softmax": lambda x: x.softmax(-1),
    "softmax of a middle axis": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "log_softmax of the first axis": lambda x: x.log_softmax(0),
    "gumbel_softmax soft": partial(sampled, hard=False),
    "gumbel_softmax hard": partial(sampled, hard=True),
    # Losses
    "mse_loss": F.mse_loss,
    "mse_loss ignoring": lambda x, target: kept(F.mse_loss, x, target, mask(x.shape[1:])),
    "l1_loss": F.l1_loss,
    "l1_loss ignoring": lambda x, target: kept(F.l1_loss, x, target, mask(x.shape)),
    "binary_cross_entropy": lambda x: F.binary_cross_entropy_with_logits(x, constant(x.shape, 0, 1)),
    "binary_cross_entropy ignoring": lambda x: kept(
        F.binary_cross_entropy_with_logits, x, constant(x.shape, 0, 1), mask(x.shape)
    ),
    "cross_entropy": classify,
    "cross_entropy of one": classify,
    "cross_entropy smoothed ignoring": partial(classify, smoothing=0.1, ignore=-100),
    "cross_entropy ignoring a class": partial(classify, ignore=2),
    "kd_loss": partial(distil, temperature=2.5),
    "efficiency_penalty": efficiency_penalty,
}
