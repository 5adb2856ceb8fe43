"""The inputs of the op table: rows as the C++ files declare them, and values as support/op_table.cpp makes them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

UPSTREAM_STREAM = 40

ROW = re.compile(r'\brow\(\s*"([^"]+)",\s*\{((?:[^{}]|\{[^{}]*\})*)\}')
INPUT = re.compile(r"(?:within\(([-\d.]+),\s*([-\d.]+),\s*)?\{([\d,\s]*)\}")


def sample(shape: Sequence[int], stream: int, low: float = -1, high: float = 1) -> Tensor:
    """Doubles between low and high that a float holds exactly."""
    bits = torch.arange(math.prod(shape)) + 1 + stream * 0x1000193
    for _ in range(3):
        bits = (bits ^ bits >> 15) * 0x2C1B3C6D & 0xFFFFFFFF
    values: Tensor = low + (high - low) * ((bits >> 9).double() + 0.5) * 2**-23
    return values.float().double().reshape(tuple(shape))


def constant(shape: Sequence[int], low: float = -1, high: float = 1) -> Tensor:
    return sample(shape, 50, low, high)


def positions(shape: Sequence[int], count: int) -> Tensor:
    return (sample(shape, 60, 0, 1) * count).long()


def mask(shape: Sequence[int]) -> Tensor:
    return sample(shape, 70, 0, 3) < 1


def joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    low: float
    high: float

    def emptied(self, size: int) -> "Input":
        return replace(self, shape=tuple(0 if own == size else own for own in self.shape))


def make_inputs(inputs: Sequence[Input]) -> list[Tensor]:
    return [sample(x.shape, stream, x.low, x.high).requires_grad_() for stream, x in enumerate(inputs)]


def read_rows(folder: Path) -> Iterator[tuple[str, list[Input]]]:
    for path in sorted(folder.glob("*.cpp")):
        for name, declared in ROW.findall(path.read_text()):
            inputs = [
                Input(tuple(map(int, re.findall(r"\d+", sizes))), float(low or -1), float(high or 1))
                for low, high, sizes in INPUT.findall(declared)
            ]
            yield name, inputs
