"""The published networks in front of talking-to-me, in PyTorch, under their published parameter names.

They are written as plainly as they can be, so that the peers pay for no framework's bookkeeping.
"""

import torch
from networks import Network, Shapes
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18, resnet50

WIDTH = 384


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def by_head(x: Tensor, heads: int = 6) -> Tensor:
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


class YuNet(nn.Module):
    """Its tensors get the ONNX file's names in visiting order, which Ego's runner applies."""

    def __init__(self, **_: int) -> None:
        super().__init__()

        def unit(channels: int, filters: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(channels, filters, 1), nn.Conv2d(filters, filters, 3, 1, 1, groups=filters))

        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.units = nn.ModuleList([unit(16, 16), unit(16, 16), unit(16, 64), *(unit(64, 64) for _ in range(14))])
        self.heads = nn.ModuleList(unit(64, width) for width in (1, 1, 4, 10) * 3)
        for conv in self.modules():
            if isinstance(conv, nn.Conv2d):  # so that the input still counts after 17 units
                nn.init.kaiming_normal_(conv.weight, nonlinearity="linear" if conv.groups == 1 else "relu")

    def forward(self, image: Tensor) -> Tensor:
        x, levels = self.stem(image).relu(), []
        for i, unit in enumerate(self.units[:11]):
            x = unit(functional.max_pool2d(x, 2) if i in (1, 5, 7, 9) else x).relu()
            if i in (6, 8, 10):
                levels.append(x)
        for i in (2, 1, 0):
            above = functional.interpolate(levels[i + 1], scale_factor=2.0) if i < 2 else None
            levels[i] = self.units[13 - i](levels[i] if above is None else levels[i] + above).relu()
        shared = [unit(level).relu() for unit, level in zip(self.units[14:], levels)]
        cells = [torch.cat([head(x) for head in self.heads[4 * i : 4 * i + 4]], 1) for i, x in enumerate(shared)]
        return torch.cat([x.flatten(2).transpose(1, 2) for x in cells], 1)


class WhisperLayer(nn.Module):
    def __init__(self, *attentions: str) -> None:
        super().__init__()
        for name in attentions:
            parts = {f"{part}_proj": nn.Linear(WIDTH, WIDTH, bias=part != "k") for part in ("q", "k", "v", "out")}
            self.add_module(name, nn.ModuleDict(parts))
            self.add_module(f"{name}_layer_norm", nn.LayerNorm(WIDTH))
        self.final_layer_norm = nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor, *cache: Tensor) -> Tensor:
        own, normed = self.self_attn, self.self_attn_layer_norm(x)
        q, k, v = (by_head(own[f"{part}_proj"](normed)) for part in "qkv")
        if cache:
            k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
        x = x + own.out_proj(attend(q, k, v))
        if cache:
            q = by_head(self.encoder_attn.q_proj(self.encoder_attn_layer_norm(x)))
            x = x + self.encoder_attn.out_proj(attend(q, cache[2], cache[3]))
        return x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))


class WhisperEncoder(nn.Module):
    def __init__(self, **_: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv1d(80, WIDTH, 3, 1, 1), nn.Conv1d(WIDTH, WIDTH, 3, 2, 1)
        self.embed_positions, self.layer_norm = nn.Embedding(1500, WIDTH), nn.LayerNorm(WIDTH)
        self.layers = nn.Sequential(*(WhisperLayer("self_attn") for _ in range(4)))

    def forward(self, mel: Tensor) -> Tensor:
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(mel)))).transpose(1, 2)
        return self.layer_norm(self.layers(x + self.embed_positions.weight[: x.shape[1]]))


class WhisperDecoder(nn.Module):
    """One token's step, from four caches for each layer. The peers are spared handing back the new ones."""

    def __init__(self, **_: int) -> None:
        super().__init__()
        self.embed_tokens, self.embed_positions = nn.Embedding(51865, WIDTH), nn.Embedding(448, WIDTH)
        self.layers = nn.ModuleList(WhisperLayer("self_attn", "encoder_attn") for _ in range(4))
        self.layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, token: Tensor, *caches: Tensor) -> Tensor:
        x = self.embed_tokens(as_ids(token)) + self.embed_positions.weight[caches[0].shape[2]]
        for i, layer in enumerate(self.layers):
            x = layer(x, *caches[4 * i : 4 * i + 4])
        return functional.linear(self.layer_norm(x), self.embed_tokens.weight)


def as_ids(x: Tensor) -> Tensor:
    """The race's inputs are normal floats."""
    return (x.abs() * 1024).long()


def decoder_inputs(batch: int, steps: int, **_: int) -> Shapes:
    caches: Shapes = {f"cache{i:02}": (batch, 6, steps if i % 4 < 2 else 1500, 64) for i in range(16)}
    return {"token": (batch, 1), **caches}


class MiniLm(nn.Module):
    def __init__(self, **_: int) -> None:
        super().__init__()

        def output(inputs: int) -> nn.Module:
            return nn.ModuleDict({"dense": nn.Linear(inputs, WIDTH), "LayerNorm": nn.LayerNorm(WIDTH, 1e-12)})

        def layer() -> nn.Module:
            own = nn.ModuleDict({part: nn.Linear(WIDTH, WIDTH) for part in ("query", "key", "value")})
            attention = nn.ModuleDict({"self": own, "output": output(WIDTH)})
            middle = nn.ModuleDict({"dense": nn.Linear(WIDTH, 4 * WIDTH)})
            return nn.ModuleDict({"attention": attention, "intermediate": middle, "output": output(4 * WIDTH)})

        counts = {"word": 30522, "position": 512, "token_type": 2}
        tables = {f"{name}_embeddings": nn.Embedding(count, WIDTH) for name, count in counts.items()}
        self.embeddings = nn.ModuleDict({**tables, "LayerNorm": nn.LayerNorm(WIDTH, 1e-12)})
        self.embeddings.register_buffer("position_ids", torch.arange(512)[None])
        self.encoder = nn.ModuleDict({"layer": nn.ModuleList(layer() for _ in range(6))})
        self.pooler = nn.ModuleDict({"dense": nn.Linear(WIDTH, WIDTH)})

    def forward(self, pieces: Tensor) -> Tensor:
        e = self.embeddings
        x = e.word_embeddings(as_ids(pieces)) + e.token_type_embeddings.weight[0]
        x = e.LayerNorm(x + e.position_embeddings.weight[: pieces.shape[1]])
        for layer in self.encoder.layer:
            found = attend(*(by_head(part(x), 12) for part in layer.attention.self.values()))
            x = layer.attention.output.LayerNorm(x + layer.attention.output.dense(found))
            x = layer.output.LayerNorm(x + layer.output.dense(functional.gelu(layer.intermediate.dense(x))))
        return functional.normalize(x.mean(1))


def image(batch: int, side: int, **_: int) -> Shapes:
    return {"image": (batch, 3, side, side)}


FRONT_ENDS = {
    "yunet": Network(YuNet, lambda batch, rows, **_: {"image": (batch, 3, rows, 640)}, {"rows": 384}, 1),
    "resnet18": Network(lambda **_: resnet18(num_classes=100), image, {"side": 224}, 4),
    "resnet50": Network(lambda **_: resnet50(), image, {"side": 224}, 4),
    "whisper_encoder": Network(
        WhisperEncoder, lambda batch, frames, **_: {"mel": (batch, 80, frames)}, {"frames": 3000}, 1
    ),
    "whisper_decoder": Network(WhisperDecoder, decoder_inputs, {"steps": 24}, 1),
    "minilm": Network(MiniLm, lambda batch, steps, **_: {"pieces": (batch, steps)}, {"steps": 32}, 1),
}
