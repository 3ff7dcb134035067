"""The one architecture from which all the normalizer's networks are made."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Module):
    """A 3-D convolution that keeps its kernel as a matrix, the form that the Muon optimizer needs."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.4) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        fan_in = size**3 * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / math.sqrt(fan_in))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.size == 1:
            # A convolution's gradient would come back with its channels first, and slow down every layer before it.
            return functional.linear(x.movedim(1, -1), self.weight, self.bias).movedim(-1, 1)
        kernel = self.weight.view(len(self.weight), self.size, self.size, self.size, -1).permute(0, 4, 1, 2, 3)
        padding = (self.size - self.stride + 1) // 2
        if x.is_cpu and not torch.is_autocast_enabled("cpu") and torch.backends.mkldnn.is_available():
            # For one small float32 volume, conv3d would choose a kernel that is five times slower.
            return torch.mkldnn_convolution(x, kernel, self.bias, [padding] * 3, [self.stride] * 3, [1] * 3, 1)
        return functional.conv3d(x, kernel, self.bias, self.stride, padding)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = Conv(width, width, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        change = self.conv(functional.silu(x))
        return change.add_(x) if change.dtype == x.dtype else x + change


class UNet(nn.Module):
    """Maps ``[batch, inputs, i, j, k]`` to ``[batch, outputs, i/stride, j/stride, k/stride]``.

    Each level has its width and halves the lattice. Deeper levels are cheap, so they get more layers.
    """

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], stem: int = 4, stride: int = 2) -> None:
        super().__init__()
        self.stem = Conv(inputs, widths[0], stem, stride)
        self.down = nn.ModuleList(
            nn.Sequential(
                Conv(fine, coarse, 2, stride=2, gain=1.0), *(Residual(coarse) for _ in range(min(level + 2, 3)))
            )
            for level, (fine, coarse) in enumerate(pairwise(widths))
        )
        self.narrow = nn.ModuleList(Conv(coarse, fine, 1, gain=0.7) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(Residual(width) for width in widths[:-1])
        self.first = Residual(widths[0])
        self.head = Conv(widths[0], outputs, 1, gain=0.05)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.first(self.stem(x.to(memory_format=torch.channels_last_3d)))]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            skip = levels.pop()
            x = up(skip + functional.interpolate(narrow(x), size=skip.shape[2:]))
        # Millimetres need more digits than bfloat16 has.
        with torch.autocast(x.device.type, enabled=False):
            return self.head(functional.silu(x).float())
