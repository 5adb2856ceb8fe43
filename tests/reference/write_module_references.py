"""Write modules.safetensors: what PyTorch, timm and librosa give for small modules, optimisers and log-mel."""

from collections.abc import Callable
from pathlib import Path

import librosa
import torch
from safetensors.torch import save_file
from timm.models.fasternet import FasterNet
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

Values = dict[str, Tensor]


def module_values(module: nn.Module, shape: tuple[int, ...], call: Callable[[nn.Module, Tensor], Tensor]) -> Values:
    """One training pass under sum(y^2) / 2, then one in evaluation mode with the statistics that it left."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
    values = {f"state.{key}": value.clone() for key, value in module.state_dict().items()}
    x = torch.randn(shape, requires_grad=True)
    y = call(module, x)
    (y.square().sum() / 2).backward()
    gradients = {f"grad.{key}": weight.grad for key, weight in module.named_parameters()} | {"dx": x.grad}
    values |= {key: value for key, value in gradients.items() if value is not None}
    return values | {"x": x, "y": y, "y_eval": call(module.eval(), x)}


def plain(module: nn.Module, x: Tensor) -> Tensor:
    y = module(x)
    output: Tensor = y[0] if isinstance(y, tuple) else y
    return output


def modules() -> dict[str, Values]:
    steps, image = (2, 5, 8), (2, 4, 5, 6)
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)
    convs = nn.Sequential(nn.Conv2d(4, 6, 3, 2, 1, groups=2), nn.BatchNorm2d(6), nn.ReLU(), nn.GroupNorm(2, 6))
    series = nn.Sequential(nn.Conv1d(5, 4, 3, dilation=2), nn.BatchNorm1d(4), nn.LayerNorm(4), nn.Linear(4, 3))
    encoder = nn.TransformerEncoderLayer(8, 2, 12, 0.0, batch_first=True)
    decoder = nn.TransformerDecoderLayer(8, 2, 12, 0.0, "gelu", batch_first=True, norm_first=True)
    fasternet = FasterNet(
        embed_dim=8, depths=(1, 2), feature_dim=10, num_classes=3, act_layer=nn.GELU, drop_path_rate=0
    )
    vit = VisionTransformer(img_size=8, patch_size=4, embed_dim=8, depth=2, num_heads=2, num_classes=3)
    return {
        "convs": module_values(convs, image, plain),
        "series": module_values(series, steps, plain),
        "lstm": module_values(nn.LSTM(8, 3, 2, batch_first=True, bidirectional=True), steps, plain),
        "gru": module_values(nn.GRU(8, 3, 2, batch_first=True), steps, plain),
        "encoder": module_values(encoder, steps, lambda m, x: m(x, later)),
        "decoder": module_values(decoder, steps, lambda m, x: m(x, x[:, :3].tanh(), later)),
        "fasternet": module_values(fasternet, (2, 3, 16, 24), plain),
        "vit": module_values(vit, (2, 3, 8, 8), plain),
    }


def optimizers() -> dict[str, Values]:
    """Six steps on sum(w^4), with the gradient's norm clipped to 3 and a cosine schedule."""
    makers: dict[str, Callable[[list[Tensor]], torch.optim.Optimizer]] = {
        "sgd": lambda w: torch.optim.SGD(w, 0.1),
        "nesterov": lambda w: torch.optim.SGD(w, 0.1, momentum=0.9, weight_decay=0.1, nesterov=True),
        "adam": lambda w: torch.optim.Adam(w, 0.1, weight_decay=0.1),
        "adamw": lambda w: torch.optim.AdamW(w, 0.1),
    }
    values = {}
    for name, make in makers.items():
        start = torch.randn(37)
        weight = start.clone().requires_grad_()
        optimizer = make([weight])
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
        for _ in range(6):
            optimizer.zero_grad()
            weight.pow(4).sum().backward()
            nn.utils.clip_grad_norm_([weight], 3)
            optimizer.step()
            schedule.step()
        values[name] = {"start": start, "end": weight}
    return values


def log_mel() -> dict[str, Values]:
    sound = 0.1 * torch.randn(1700) + torch.sin(torch.arange(1700.0) ** 2 / 2000)

    def features(rate: int, size: int, hop: int, bands: int, centered: bool) -> Tensor:
        power = librosa.feature.melspectrogram(
            y=sound.numpy(), sr=rate, n_fft=size, hop_length=hop, n_mels=bands, center=centered, pad_mode="reflect"
        )
        return (torch.from_numpy(power).T + 1e-6).log()

    speech, other = features(16000, 400, 160, 40, True), features(8000, 154, 61, 13, False)
    return {"log_mel": {"sound": sound, "speech": speech, "other": other}}


def main() -> None:
    torch.manual_seed(0)
    groups = modules() | optimizers() | log_mel()
    flat = {
        f"{group}/{key}": x.detach().contiguous().clone() for group, own in groups.items() for key, x in own.items()
    }
    save_file(flat, Path(__file__).with_name("modules.safetensors"))


if __name__ == "__main__":
    main()
