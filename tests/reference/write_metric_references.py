"""Writes metrics.safetensors: random scores, and what scikit-learn makes of them."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn.metrics import average_precision_score, top_k_accuracy_score

rng = np.random.default_rng(0)
labels = rng.integers(8, size=120)
scores = (rng.normal(size=(120, 8)) + np.eye(8)[labels]).astype(np.float32)
smooth = scores[:, :3].max(axis=1)
stored = {"labels": labels, "scores": scores, "smooth": smooth, "tied": smooth.round()}
for k in (1, 5):
    stored[f"top{k}"] = np.array(100 * top_k_accuracy_score(labels, scores, k=k))
for name in ("smooth", "tied"):
    stored[f"{name}_precision"] = np.array(100 * average_precision_score(labels < 3, stored[name]))
save_file(stored, Path(__file__).with_name("metrics.safetensors"))
