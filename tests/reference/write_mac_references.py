"""Writes macs.json: what PyTorch counts in one forward pass of each of the yardstick's networks."""

import json
import sys
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

sys.path.append(str(Path(__file__).parents[2] / "bench" / "peers"))
from networks import NETWORKS

torch.backends.mkldnn.enabled = False  # the counter does not see oneDNN's LSTM, nor fused attention
lines = []
for name, network in NETWORKS.items():
    config = network.config | {"batch": 2}
    model, shapes = network.build(**config).train(), network.inputs(**config)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*(torch.randn(shape) for shape in shapes.values()))
    lines.append(json.dumps({"name": name, "macs": counter.get_total_flops() // 2, "config": config, "inputs": shapes}))
Path(__file__).with_name("macs.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
