"""What the publishers' own code makes of a few inputs, for tests/front/published_test.cpp. Nothing of it is kept.

Usage: write_published_references.py GRID_FOLDER YUNET.onnx OUT.safetensors
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
import transformers
from safetensors.torch import save_file

TEXTS = [
    "Could you pass me the blue folder?",
    "  Naïve CAFÉ-goers don't pay $3.50 (unbelievably)…\tfor 抹茶 lattes! 🙂",
    "Zero\u200bwidth, Ελληνικά, русский, 한국어, ½ + x² = ß, " + "x" * 101,
    "word " * 300,
    "",
]


def decoded(clip, *options):
    return subprocess.run(["ffmpeg", "-v", "error", "-i", clip, *options, "-"], check=True, capture_output=True).stdout


def whisper(name, sounds):
    processor = transformers.WhisperProcessor.from_pretrained(f"openai/{name}")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(f"openai/{name}").float().eval()
    features = processor(sounds, sampling_rate=16000, return_tensors="pt").input_features
    outputs = [model.generate(one[None], language="en", task="transcribe", num_beams=1)[0] for one in features]
    tokens = [[token for token in output.tolist() if token < 50257] for output in outputs]
    given = torch.tensor([[50258, 50259, 50359, 50363, *tokens[0]]])
    first = model(features[:1], decoder_input_ids=given)
    values = {"features": features[:1], "encoded": first.encoder_last_hidden_state, "given": given}
    texts = [processor.tokenizer.decode(own, clean_up_tokenization_spaces=False) for own in tokens]
    return values | {"logits": first.logits}, {"tokens": tokens, "texts": texts}


def minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    tokens = [tokenizer(text, truncation=True, max_length=256).input_ids for text in TEXTS]
    means = torch.cat([model(torch.tensor([own])).last_hidden_state.mean(1) for own in tokens])
    return {"features": torch.nn.functional.normalize(means)}, {"tokens": tokens, "texts": TEXTS}


def resnet(name, picture):
    model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    return {"logits": model((picture[None, :, 32:256, 68:292] / 255 - mean) / deviation)}, {}


def yunet(file, picture):
    session = onnxruntime.InferenceSession(file)
    bgr = picture[None, :, :, :352].flip(1).float().numpy()
    names = [f"{part}_{stride}" for stride in (8, 16, 32) for part in ("cls", "obj", "bbox", "kps")]
    outputs = [torch.from_numpy(x) for x in session.run(names, {"input": bgr})]
    return {"cells": torch.cat([torch.cat(outputs[i : i + 4], 2) for i in (0, 4, 8)], 1)}, {}


@torch.no_grad()
def main(grid, detector, out):
    clips = sorted(Path(grid).rglob("*.mp4"))[::45]
    sounds = [np.frombuffer(decoded(clip, "-ac", "1", "-ar", "16000", "-f", "f32le"), np.float32) for clip in clips]
    pixels = np.frombuffer(decoded(clips[0], "-frames:v", "1", "-pix_fmt", "rgb24", "-f", "rawvideo"), np.uint8)
    picture = torch.tensor(pixels).reshape(288, 360, 3).permute(2, 0, 1)
    results = {
        "whisper-tiny": whisper("whisper-tiny", sounds),
        "whisper-base": whisper("whisper-base", sounds[:2]),
        "minilm": minilm(),
        "resnet18": resnet("resnet18", picture),
        "resnet50": resnet("resnet50", picture),
        "yunet": yunet(detector, picture),
    }
    tensors = {f"{name}/{key}": x for name, (values, _) in results.items() for key, x in values.items()}
    tensors |= {f"sound{i}": torch.tensor(sound) for i, sound in enumerate(sounds)} | {"picture": picture}
    metadata = {name: json.dumps(listed) for name, (_, listed) in results.items()}
    save_file({key: x.contiguous() for key, x in tensors.items()}, out, metadata)


main(*sys.argv[1:])
