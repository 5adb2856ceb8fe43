"""Writes ops.safetensors: what PyTorch gives, in double, for each row() of the op table in tests/ops/.

NAME is the result and NAME/gradients holds the inputs' gradients, end to end. NAME/empty has a line for each size
that the inputs use: whether PyTorch accepts a 0 in its place, then the shape of that result.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from inputs import UPSTREAM_STREAM, Input, joined, make_inputs, read_rows, sample
from layer_ops import LAYER_OPS
from safetensors.torch import save_file
from tensor_ops import TENSOR_OPS
from torch import Tensor

HERE = Path(__file__).parent


def empty_shapes(op: Callable[..., Tensor], inputs: list[Input], rank: int) -> Tensor:
    sizes = sorted({size for x in inputs for size in x.shape})
    table = torch.zeros(len(sizes), rank + 1, dtype=torch.int16)
    for line, size in enumerate(sizes):
        try:
            with warnings.catch_warnings(action="ignore"):
                shape = op(*make_inputs([x.emptied(size) for x in inputs])).shape
        except (RuntimeError, IndexError, ValueError):
            continue
        table[line] = torch.tensor([1, *shape])
    return table


def main() -> None:
    ops = TENSOR_OPS | LAYER_OPS
    stored: dict[str, Tensor] = {}
    for name, inputs in read_rows(HERE.parent / "ops"):
        if name not in ops:
            raise SystemExit(f"row '{name}' has no PyTorch function, or its name is used twice")
        op = ops.pop(name)
        x = make_inputs(inputs)
        y = op(*x)
        if y.requires_grad:
            torch.autograd.backward(y, sample(y.shape, UPSTREAM_STREAM))
        stored[name] = y.detach().float().contiguous()
        stored[f"{name}/gradients"] = joined([torch.zeros_like(v) if v.grad is None else v.grad for v in x]).float()
        stored[f"{name}/empty"] = empty_shapes(op, inputs, y.dim())
    if ops:
        raise SystemExit(f"no row is named {', '.join(ops)}")
    save_file(stored, HERE / "ops.safetensors", {"torch": str(torch.__version__)})


if __name__ == "__main__":
    main()
