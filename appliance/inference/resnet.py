"""The ResNet of He et al. (2016), with the names that timm's ImageNet checkpoints use, and its 8-bit file."""

import json
from collections import OrderedDict
from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

BLOCKS = {50: (3, 4, 6, 3), 152: (3, 8, 36, 3)}
WEIGHTS_FORMAT = "1"


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _layer(inputs, width, 1)
        self.conv2, self.bn2 = _layer(width, width, 3, stride)
        self.conv3, self.bn3 = _layer(width, 4 * width, 1)
        self.downsample = nn.Sequential(*(_layer(inputs, 4 * width, 1, stride) if inputs != 4 * width else ()))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return (self.bn3(self.conv3(y)) + self.downsample(x)).relu_()


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)


class ResNet(nn.Module):
    """From ``[batch, channels, i, j]`` to two outputs. One channel is copied to three."""

    gain: Tensor
    offset: Tensor

    def __init__(self, depth: int = 50, channels: int = 3) -> None:
        super().__init__()
        self.settings = {"depth": depth, "channels": channels}
        # These standardize each channel, by the statistics of the training scans.
        self.register_buffer("gain", torch.ones(max(channels, 3), 1, 1))
        self.register_buffer("offset", torch.zeros(max(channels, 3), 1, 1))
        layers: dict[str, nn.Module] = dict(zip(("conv1", "bn1"), _layer(len(self.gain), 64, 7, 2), strict=True))
        layers |= {"relu": nn.ReLU(inplace=True), "maxpool": nn.MaxPool2d(3, 2, 1)}
        for level, count in enumerate(BLOCKS[depth]):
            width = 64 * 2**level
            first = Bottleneck(2 * width, width, 2) if level else Bottleneck(width, width, 1)
            layers[f"layer{level + 1}"] = nn.Sequential(
                first, *(Bottleneck(4 * width, width, 1) for _ in range(count - 1))
            )
        self.body = nn.Sequential(OrderedDict(layers))
        self.head = nn.Linear(2048, 2)

    def forward(self, images: Tensor) -> Tensor:
        features = self.body((images * self.gain + self.offset).contiguous(memory_format=torch.channels_last))
        # A SUVR needs more digits than bfloat16 has.
        with torch.autocast(images.device.type, enabled=False):
            return self.head(functional.adaptive_avg_pool2d(features.float(), 1).flatten(1))

    def save(self, path: Path) -> None:
        """The last two stages' kernels are rounded to 8 bits, with a step for each output channel.

        The earlier ones, a sixteenth of all, keep 16 bits: at 8 they would move a SUVR by 0.03.
        """
        tensors = {}
        for name, value in self.state_dict().items():
            if name.startswith(("body.layer3", "body.layer4")) and value.ndim == 4:
                step = tensors[f"{name}.step"] = (value.abs().amax((1, 2, 3), keepdim=True) / 127).clamp(min=1e-12)
                value = (value / step).round().char()
            elif name.startswith("body.layer") and value.ndim == 4:
                value = value.half()
            tensors[name] = value.contiguous()
        save_file(tensors, path, {"format": WEIGHTS_FORMAT, "settings": json.dumps(self.settings)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != WEIGHTS_FORMAT:
                raise ValueError(f"{path} has format {metadata.get('format')}, not {WEIGHTS_FORMAT}.")
            # Random starting weights would take longer to draw than the file takes to read.
            with torch.device("meta"):
                network = cls(**json.loads(metadata["settings"]))
            weights = {name: file.get_tensor(name).clone() for name in network.state_dict()}
            for name, value in weights.items():
                if value.ndim == 4:
                    weights[name] = value.to(torch.float32, memory_format=torch.channels_last)
                if value.dtype == torch.int8:
                    weights[name].mul_(file.get_tensor(f"{name}.step"))
        network.load_state_dict(weights, assign=True)
        return network.eval()
