"""PyTorch's form of the rows in elementwise_test.cpp and indexing_test.cpp."""

from collections.abc import Callable

import torch
from inputs import joined, mask, positions
from torch import Tensor
from torch.nn import functional as F


def coarse(x: Tensor) -> Tensor:
    return (x * 2).long() / 2 + (x - x.detach())


TENSOR_OPS: dict[str, Callable[..., Tensor]] = {
    # Arithmetic
    "add": torch.add,
    "add broadcast": torch.add,
    "add to itself": lambda x: x + x,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "multiply by rank 0": torch.mul,
    "divide": torch.div,
    "negate": torch.neg,
    "with numbers": lambda x: (2 - x) * 3 + 1 / x,
    "compound assignment": lambda a, b: ((a + b) * b - 2) / 3,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "maximum with ties": lambda a, b: torch.maximum(coarse(a), coarse(b)),
    # Functions of one value
    **{name: getattr(F, name) for name in ("relu", "gelu", "silu", "softplus", "hardswish")},
    **{name: getattr(torch, name) for name in ("sigmoid", "tanh", "exp", "log", "sqrt", "rsqrt", "abs", "square")},
    "sin": torch.sin,
    "cos": torch.cos,
    "pow": lambda x: x**1.5 + x**2 + x**0,
    "clamp": lambda x: x.clamp(-0.5, 0.25),
    "leaky_relu": lambda x: F.leaky_relu(x, 0.25),
    "elu": lambda x: F.elu(x, 0.5),
    # Masks
    "less and greater": lambda a, b: (a < b) | (a > 0.5),
    "at most and at least": lambda x: (coarse(x) <= 0) & ~(coarse(x) >= 0),
    "equal and unequal": lambda a, b: (coarse(a) == coarse(b)) & (a != 0),
    "isfinite": lambda x: x.log().isfinite(),
    "where": lambda a, b: torch.where(mask(a.shape), a, b),
    "where broadcast": lambda a, b: torch.where(mask([7]), a, b),
    "masked_fill": lambda x: x.masked_fill(mask(x.shape[1:]), 2),
    # Reductions
    "sum": torch.sum,
    "sum over axes": lambda x: x.sum((0, -2)),
    "sum of rank 0": torch.sum,
    "mean": lambda x: x.mean(1, keepdim=True),
    "max": lambda x: x.amax(-1),
    "max with ties": lambda x: coarse(x).amax(1),
    "min": lambda x: x.amin((0, 2), keepdim=True),
    "variance": lambda x: x.var(1),
    "deviation": lambda x: x.std(0, keepdim=True, correction=0),
    "norm": lambda x: x.norm(dim=1),
    "normalize": lambda x: F.normalize(x, dim=0),
    "logsumexp": lambda x: x.logsumexp(1),
    # Order
    "argmax": lambda x: x.argmax(-1),
    "argmin with ties": lambda x: coarse(x).argmin(0),
    "topk": lambda x: x.topk(4).values,
    "topk smallest indices": lambda x: x.topk(2, 0, largest=False).indices,
    "sort": lambda x: x.sort().values,
    "sort is stable": lambda x: coarse(x).argsort(dim=1, descending=True, stable=True),
    "cumsum": lambda x: x.cumsum(-1),
    "cumsum from the end": lambda x: x.flip(1).cumsum(1).flip(1),
    # Views
    "clone": torch.clone,
    "contiguous": torch.clone,
    "channels_last": torch.clone,
    "reshape": lambda x: x.reshape(5, -1),
    "flatten": lambda x: x.flatten(1, 2),
    "unsqueeze": lambda x: x.unsqueeze(-2),
    "squeeze": lambda x: x.reshape(x.shape[0], x.shape[2]),
    "permute": lambda x: x.permute(-1, 0, 1),
    "transpose": lambda x: x.mT,
    "movedim": lambda x: x.movedim(0, -1),
    "slice": lambda x: x[:, 1:-1:3],
    "overlapping slices": lambda x: x[1:] * x[-99:-1],
    "narrow": lambda x: x.narrow(1, -5, 3),
    "select": lambda x: x[:, -1],
    "expand": lambda x: x.expand(2, -1, 5),
    "split": lambda x: joined(x.split([2, 0, 5], 1)),
    "chunk": lambda x: x.chunk(3, -1)[1],
    # Joining
    "cat": lambda *x: torch.cat(x, 1),
    "cat with itself": lambda x: torch.cat([x, x]),
    "stack": lambda *x: torch.stack(x, -1),
    "repeat": lambda x: x.repeat(2, 3, 1),
    "pad": lambda x: F.pad(x, (2, 1), value=0.5),
    "pad replicate": lambda x: F.pad(x, (3, 2), "replicate"),
    "pad reflect": lambda x: F.pad(x, (4, 2), "reflect"),
    "resize linear": lambda x: F.interpolate(x, 11, mode="linear"),
    "resize bilinear": lambda x: F.interpolate(x, (4, 5), mode="bilinear"),
    "resize up and down": lambda x: F.interpolate(x, (5, 1), mode="bilinear"),
    "resize nearest": lambda x: F.interpolate(x, (4, 5)),
    # Indexing
    "index_select": lambda x: x.index_select(1, positions([7], 5)),
    "index_select last": lambda x: x.index_select(-1, positions([7], 5)),
    "index_add": lambda x, source: x.index_add(0, positions(source.shape[:1], 5), source),
    "embedding": lambda table: F.embedding(positions([2, 3], 5), table),
    "gather": lambda x: x.gather(1, positions([len(x), 7, 2], 5)),
    "scatter": lambda x, source: x.scatter(1, torch.tensor([[4, 0], [1, 2], [6, 3]]), source),
    "scatter_add": lambda x, source: x.scatter_add(0, positions(source.shape, 3), source),
    "one_hot": lambda x: F.one_hot(positions(x.shape, 4), 4),
    "nonzero": lambda x: (x * 2).long().flatten().nonzero()[:, 0],
    "masked_select": lambda x: x.masked_select(mask(x.shape[1:])),
    "flip": lambda x: x.flip(1),
}
