"""data_tools/convert_weights.py, run as users run it. It needs torch, onnx and safetensors."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.numpy import load_file

SCRIPT = Path(__file__).parents[2] / "data_tools/convert_weights.py"
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3).T


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


class ConvertWeights(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.target = self.folder / "out.safetensors"

    def convert(self, name, *options):
        command = [sys.executable, SCRIPT, self.folder / name, self.target, *options]
        return subprocess.run(command, capture_output=True, text=True).stderr

    def test_each_kind_gives_the_same_weights(self):
        torch.save(
            {"epoch": 3, "state_dict": {"module.a.weight": torch.tensor(WEIGHT).bfloat16()}}, self.folder / "a.pt"
        )
        np.savez(self.folder / "a.npz", **{"a.weight": WEIGHT})
        graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(WEIGHT, "a.weight")])
        onnx.save(onnx.helper.make_model(graph), self.folder / "a.onnx")
        for name in ("a.pt", "a.npz", "a.onnx"):
            self.assertIn("Wrote 1 tensors", self.convert(name, "--force"))
            np.testing.assert_array_equal(load_file(self.target)["a.weight"], WEIGHT)
        self.assertIn("--force", self.convert("a.npz"))

    def test_pickled_code_never_runs(self):
        trace = self.folder / "ran"
        torch.save({"a": MakesFolder(trace)}, self.folder / "a.pt")
        np.savez(self.folder / "a.npz", a=np.array([MakesFolder(trace)]))
        self.assertIn("more than weights", self.convert("a.pt"))
        self.assertIn("error", self.convert("a.npz"))
        self.assertFalse(trace.exists() or self.target.exists())
