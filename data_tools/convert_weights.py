#!/usr/bin/env python3
"""Convert PyTorch, NumPy (.npz) or ONNX weights to safetensors. No pickled code is ever run."""

import argparse
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

Weights = dict[str, np.ndarray]


def flattened(value: object, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(item, f"{prefix}{key}.")
    else:
        yield prefix[:-1], value


def read_torch(path: Path) -> Weights:
    import torch

    if torch.__version__ < "2.6":
        raise ValueError("PyTorch before 2.6 can run a file's code even when asked for weights only; upgrade it")
    stored = torch.load(path, map_location="cpu", weights_only=True)
    for key in ("state_dict", "model_state_dict", "model"):  # where training scripts keep the weights
        if isinstance(stored, Mapping) and isinstance(stored.get(key), Mapping):
            stored = stored[key]
    tensors = {name: value.detach() for name, value in flattened(stored) if isinstance(value, torch.Tensor)}
    if all(name.startswith("module.") for name in tensors):  # from DataParallel
        tensors = {name.removeprefix("module."): value for name, value in tensors.items()}
    return {name: (x.float() if x.dtype == torch.bfloat16 else x).numpy() for name, x in tensors.items()}


def read_npz(path: Path) -> Weights:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def read_onnx(path: Path) -> Weights:
    import onnx

    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def convert(source: Path, target: Path) -> int:
    read = {".npz": read_npz, ".onnx": read_onnx}.get(source.suffix.lower(), read_torch)
    weights = {name: np.asarray(x, order="C") for name, x in read(source).items()}
    if not weights:
        raise ValueError("it holds no tensors")
    partial = target.with_name(f"{target.name}.partial-{os.getpid()}")
    try:
        partial.write_bytes(save(weights))
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return len(weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help=".npz, .onnx, or a file from torch.save")
    parser.add_argument("target", type=Path, help="the .safetensors file to write")
    parser.add_argument("--force", action="store_true", help="replace the target")
    args = parser.parse_args()
    if args.target.exists() and not args.force:
        sys.exit(f"error: {args.target}: already exists; pass --force to replace it")
    try:
        count = convert(args.source, args.target)
    except ModuleNotFoundError as error:
        sys.exit(f"error: {args.source}: reading it needs the Python package {error.name}")
    except Exception as error:  # each library has errors of its own
        refused = "Weights only load failed" in str(error)
        sys.exit(f"error: {args.source}: " + ("holds more than weights, or is damaged" if refused else str(error)))
    print(f"Wrote {count} tensors to {args.target}.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
