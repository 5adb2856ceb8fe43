"""One streaming step of the talking-to-me model at the paper's size, in PyTorch, under Ego's names.

The caches come in as inputs, full. Unlike Ego, the peers are spared handing back the new ones.
"""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, WINDOW, MOUTH = 256, 4, 32, 128


class WindowAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key_value = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 2 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.bias = nn.Parameter(torch.randn(HEADS, WINDOW))

    def forward(self, x: Tensor, memory: Tensor, cache: Tensor) -> Tensor:
        parts = (self.query(x), *torch.cat([cache, self.key_value(memory)], 1).chunk(2, -1))
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        found = functional.scaled_dot_product_attention(q, k, v, self.bias.flip(1)[None, :, None])
        return self.out(found.transpose(1, 2).flatten(2))


class WindowLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2, self.attention = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH), WindowAttention()
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor, cache: Tensor) -> Tensor:
        normed = self.norm1(x)
        x = x + self.attention(normed, normed, cache)
        return x + self.fc2(functional.gelu(self.fc1(self.norm2(x))))


class Mouth(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        halvings = [nn.Conv2d(inputs, outputs, 3, 2, 1) for inputs, outputs in ((32, 64), (64, 96), (96, 96))]
        self.convs = nn.ModuleList([nn.Conv2d(3, 32, 4, 4), *halvings])
        self.embed, self.norm = nn.Linear(96 * 4 * 7, MOUTH), nn.LayerNorm(MOUTH)
        self.motion = nn.Conv1d(MOUTH, MOUTH, 5)

    def forward(self, face: Tensor, track: Tensor, before: Tensor, changes: Tensor) -> Tensor:
        x = face[:, :, 112:]
        for conv in self.convs:
            x = conv(x).relu()
        shape = self.norm(self.embed(x.permute(0, 2, 3, 1).flatten(1)))[:, None]
        change = (shape - before[..., 2:]) * before[..., :1] * (track == before[..., 1:2])
        return self.motion(torch.cat([changes, change], 1).transpose(1, 2)).relu().transpose(1, 2)


class Sound(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = ((1, 32, 16, 8, 4), (32, 64, 4, 4, 1), (64, 128, 3, 2, 1))
        self.convs = nn.ModuleList(nn.Conv1d(*size, bias=False) for size in sizes)
        self.embed = nn.Linear(128, WIDTH)

    def forward(self, audio: Tensor) -> Tensor:
        x = audio.flatten(0, 1).transpose(1, 2)
        for conv in self.convs:
            x = conv(x).relu()
        return self.embed((x.mean(2) * 1000 + 0.1).log())[:, None]


class Face(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vit = VisionTransformer(embed_dim=192, depth=4, num_heads=HEADS, num_classes=0)
        self.head = nn.ModuleDict({"first": nn.Linear(2048, 256), "second": nn.Linear(256, 128)})
        self.mouth = Mouth()


class Temporal(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cross, self.layers = WindowAttention(), nn.ModuleList(WindowLayer() for _ in range(3))
        self.norm, self.states = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4)


class TtmStep(nn.Module):
    def __init__(self, **_: int) -> None:
        super().__init__()
        self.face, self.sound, self.temporal = Face(), Sound(), Temporal()
        self.geometry, self.text = nn.Linear(4, 32), nn.Linear(384, WIDTH)
        self.visual = nn.Linear(1 + 192 + 128 + MOUTH + 32, WIDTH)

    def forward(self, face: Tensor, box: Tensor, head: Tensor, audio: Tensor, text: Tensor, *caches: Tensor) -> Tensor:
        face, track = face[:, 0], box[..., 4:]
        for layer in self.face.head.values():
            head = functional.gelu(layer(head))
        mouth = self.face.mouth(face, track, caches[0], caches[1])
        geometry = functional.gelu(self.geometry(4 * box[..., :4] - 2))
        x = self.visual(torch.cat([torch.ones_like(track), self.face.vit(face)[:, None], head, mouth, geometry], -1))
        x = x + self.text(text) + self.temporal.cross(x, self.sound(audio), caches[2])
        for layer, cache in zip(self.temporal.layers, caches[3:]):
            x = layer(x, cache)
        return self.temporal.states(self.temporal.norm(x))


def step_inputs(batch: int, **_: int) -> dict[str, tuple[int, ...]]:
    frame = {"face": (3, 224, 224), "box": (5,), "head": (2048,), "audio": (1067, 1), "text": (384,)}
    caches = [(1, 2 + MOUTH), (4, MOUTH), *[(WINDOW - 1, 2 * WIDTH)] * 4]
    shapes: dict[str, tuple[int, ...]] = {name: (batch, 1, *shape) for name, shape in frame.items()}
    return shapes | {f"cache{i}": (batch, *shape) for i, shape in enumerate(caches)}
