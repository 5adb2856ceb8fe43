"""Race the peers at sizes away from the yardstick's and, in training, on single ops. Prints a JSON row for each."""

import argparse
import json
import logging
import re
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from networks import NETWORKS
from race import Case, Step, onnx_steps, run_runner, torch_step
from safetensors.torch import load_file, save_file
from sweep_networks import EXTRA_NETWORKS, OPS
from torch import Tensor

NETWORK_ROWS: list[tuple[str, dict[str, Any]]] = [
    *((name, {"batch": batch}) for name in ("policy", "fusion", "preview", "causal_fusion") for batch in (1, 3, 64)),
    *((name, {"batch": batch}) for name in ("fasternet", "face_vit", "resnet18") for batch in (1, 3)),
    ("fasternet", {"batch": 64, "side": 96}),
    ("face_vit", {"batch": 64, "side": 64}),
    ("resnet18", {"batch": 64, "side": 64}),
    *(("mlp", {"batch": batch}) for batch in (1, 3, 64)),
    ("mlp", {"batch": 1000, "width": 333}),
    ("policy", {"width": 22, "hidden": 37, "side": 27, "mics": 3}),
    ("fusion", {"width": 72, "tokens": 37}),
    ("fasternet", {"width": 28, "side": 160, "act": "gelu"}),
    ("face_vit", {"width": 100, "side": 176}),
    ("causal_fusion", {"width": 140, "steps": 53, "window": 7}),
    ("policy", {"steps": 100, "batch": 4}),
    ("fusion", {"tokens": 240}),
    ("preview", {"steps": 500, "batch": 2}),
    ("causal_fusion", {"steps": 640, "batch": 4}),
]


class NetworkCase(Case):
    """Works out its float64 reference once, for all thread counts."""

    expected: dict[str, Tensor] | None = None

    def results(self, dtype: torch.dtype) -> dict[str, Tensor]:
        self.expected = self.expected or super().results(dtype)
        return self.expected


class OpCase:
    """One op, forward and backward, with no loss and no optimiser."""

    def __init__(self, name: str, size: int) -> None:
        torch.manual_seed(0)
        shapes, second, self.op = OPS[name]
        self.name, shape = name, shapes[size]
        self.a, self.b = torch.randn(shape, requires_grad=True), torch.randn(second(shape), requires_grad=True)
        self.index = torch.randint(min(shape[:2]), shape[:1])
        self.target = torch.randn(self.op(self.a, self.b, self.index).shape)

    def step(self) -> Tensor:
        self.a.grad = self.b.grad = None
        output = self.op(self.a, self.b, self.index)
        output.backward(self.target)
        return output

    def save(self, path: Path) -> None:
        tensors = {"weight.a": self.a, "weight.b": self.b, "input.index": self.index, "target": self.target}
        config = json.dumps({"a": self.a.shape, "b": self.b.shape})
        save_file(tensors, path, {"network": self.name, "mode": "op", "config": config})

    def worst_error(self, results: dict[str, Tensor]) -> tuple[float, str]:
        expected = {"output": self.step(), "grad.a": self.a.grad, "grad.b": self.b.grad}
        return max(
            (((results[key] - x).norm() / x.norm()).nan_to_num(1).item() / 1e-3, key)
            for key, x in expected.items()
            if x is not None
        )


def median_ms(step: Step, seconds: float, rest: float) -> float:
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    time.sleep(rest)  # the peers' workers spin on for a while
    return 1e3 * statistics.median(times)


def cases(mode: str) -> Iterator[tuple[str, Callable[[], Case | OpCase]]]:
    for name, config in NETWORK_ROWS:
        yield (
            " ".join([name, *(f"{key}={value}" for key, value in config.items())]),
            partial(NetworkCase, name, mode, config, 0),
        )
    for name, (shapes, _, _) in OPS.items() if mode == "train" else ():
        for size in shapes:
            yield f"op {name} {size}", partial(OpCase, name, size)


def race(case: Case | OpCase, args: argparse.Namespace, folder: Path) -> Iterator[dict[str, float]]:
    """A result for each thread count. The peer's time is that of the fastest, in its fastest form."""
    case.save(folder / "case.safetensors")
    steps: list[Step] = [case.step] if isinstance(case, OpCase) else [torch_step(case, False, False)]
    if isinstance(case, Case) and any(weight.dim() == 4 for weight in case.model.parameters()):
        steps.append(torch_step(case, True, False))
    for threads in args.threads:
        torch.set_num_threads(threads)
        timers = [partial(median_ms, step, args.seconds, 0.02) for step in steps]
        if isinstance(case, Case) and case.mode != "train":
            sessions = onnx_steps(case, threads, folder).values()
            timers += [partial(median_ms, step, args.seconds, 0.1) for step in sessions]
        timers.append(partial(run_runner, args.runner, folder, threads, args.seconds))
        *peers, ours = map(statistics.median, zip(*([timer() for timer in timers] for _ in range(args.rounds))))
        error, _ = case.worst_error(load_file(folder / "results.safetensors"))
        times = {"peer_ms": round(min(peers), 4), "ours_ms": round(ours, 4), "speedup": round(min(peers) / ours, 2)}
        yield {"threads": threads, **times, "error_over_tolerance": round(error, 3)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runner", required=True, help="ego-yardstick")
    parser.add_argument("--mode", choices=["train", "infer", "int8"], default="train")
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=0.05, help="per contender and round; at least three steps")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    NETWORKS.update(EXTRA_NETWORKS)

    speedups: dict[str, list[float]] = {"networks": [], "ops": []}
    wrong = []
    with tempfile.TemporaryDirectory() as folder:
        for name, make in cases(args.mode):
            for row in race(make(), args, Path(folder)) if re.search(args.only, name) else ():
                print(json.dumps({"row": name, **row}), flush=True)
                speedups["ops" if name.startswith("op ") else "networks"].append(row["speedup"])
                wrong += [name] if row["error_over_tolerance"] > 1 else []
    groups = speedups | {"all": speedups["networks"] + speedups["ops"]}
    summary = {
        key: {"geomean": round(statistics.geometric_mean(x), 2), "worst": min(x)} for key, x in groups.items() if x
    }
    print(json.dumps({"wrong": wrong, **summary}))
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
