"""The sweep's further work in PyTorch: two plain networks, and single ops."""

from collections.abc import Callable

import torch
from networks import Network
from torch import Tensor, nn
from torch.nn import functional as fn


def mlp(width: int, layers: int, **_: int) -> nn.Module:
    hidden = [part for _ in range(layers) for part in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(width, 10))


EXTRA_NETWORKS = {
    "mlp": Network(mlp, lambda batch, width, **_: {"x": (batch, width)}, {"width": 512, "layers": 3}, 64),
}

Shape = tuple[int, ...]
Op = Callable[[Tensor, Tensor, Tensor], Tensor]

# By about how many elements they have.
MATRICES: dict[int, Shape] = {100: (10, 10), 10**4: (100, 100), 10**6: (1000, 1000), 10**7: (10000, 1000)}
IMAGES: dict[int, Shape] = {
    100: (1, 4, 5, 5),
    10**4: (1, 16, 25, 25),
    10**6: (4, 32, 88, 88),
    10**7: (16, 32, 140, 140),
}

# Each op's first input is a matrix or images. The second's shape follows from it. The third is a position
# for each row.
OPS: dict[str, tuple[dict[int, Shape], Callable[[Shape], Shape], Op]] = {
    "add": (MATRICES, lambda s: s, lambda a, b, i: a + b),
    "multiply_rows": (MATRICES, lambda s: s[1:], lambda a, b, i: a * b),
    "divide": (MATRICES, lambda s: s, lambda a, b, i: a / (b * b + 1)),
    "relu": (MATRICES, lambda s: (), lambda a, b, i: a.relu()),
    "gelu": (MATRICES, lambda s: (), lambda a, b, i: fn.gelu(a)),
    "tanh": (MATRICES, lambda s: (), lambda a, b, i: a.tanh()),
    "clamp": (MATRICES, lambda s: (), lambda a, b, i: a.clamp(-1, 1)),
    "where": (MATRICES, lambda s: s, lambda a, b, i: torch.where(a > 0, a, b)),
    "sum": (MATRICES, lambda s: (), lambda a, b, i: a.sum()),
    "mean_columns": (MATRICES, lambda s: (), lambda a, b, i: a.mean(0)),
    "max_rows": (MATRICES, lambda s: (), lambda a, b, i: a.amax(1)),
    "softmax": (MATRICES, lambda s: (), lambda a, b, i: a.softmax(1)),
    "layer_norm": (MATRICES, lambda s: s[1:], lambda a, b, i: fn.layer_norm(a, b.shape, b, b)),
    "cross_entropy": (MATRICES, lambda s: (), lambda a, b, i: fn.cross_entropy(a, i)),
    "transpose": (MATRICES, lambda s: (), lambda a, b, i: a.T.contiguous()),
    "cat": (MATRICES, lambda s: s, lambda a, b, i: torch.cat([a, b], 1)),
    "embedding": (MATRICES, lambda s: (), lambda a, b, i: fn.embedding(i, a)),
    "cumsum": (MATRICES, lambda s: (), lambda a, b, i: a.cumsum(1)),
    "topk": (MATRICES, lambda s: (), lambda a, b, i: a.topk(5).values),
    "matmul": (MATRICES, lambda s: (s[1], s[1]), lambda a, b, i: a @ b),
    "conv2d": (IMAGES, lambda s: (s[1], s[1], 3, 3), lambda a, b, i: fn.conv2d(a, b, padding=1)),
    "depthwise": (IMAGES, lambda s: (s[1], 1, 3, 3), lambda a, b, i: fn.conv2d(a, b, padding=1, groups=len(b))),
    "batch_norm": (IMAGES, lambda s: s[1:2], lambda a, b, i: fn.batch_norm(a, None, None, b, b, True)),
    "max_pool": (IMAGES, lambda s: (), lambda a, b, i: fn.max_pool2d(a, 2)),
    "resize": (
        IMAGES,
        lambda s: (),
        lambda a, b, i: fn.interpolate(a, scale_factor=0.7, mode="bilinear", recompute_scale_factor=True),
    ),
}
