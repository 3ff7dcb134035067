"""The normalizer's networks, and the files that hold them."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from appliance.inference.geometry import Grid, Volume, spline
from appliance.inference.template import BRAIN, BRAIN_CENTRE_MM, FIELD_GRID, GREY, INTRACRANIAL, Tissue, load_template
from appliance.inference.unet import UNet

WEIGHTS_FORMAT = "1"
POSE_GRID = Grid((64, 64, 64), 4.5, BRAIN_CENTRE_MM)


class Network(nn.Module):
    """A network whose file holds its settings beside its weights."""

    name: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def path(cls, folder: Path) -> Path:
        return folder / f"{cls.name}.safetensors"

    def save(self, folder: Path) -> None:
        weights = {key: value.half().cpu() for key, value in self.state_dict().items()}
        save_file(weights, self.path(folder), {"format": WEIGHTS_FORMAT, "settings": json.dumps(self.settings)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with safe_open(cls.path(folder), "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != WEIGHTS_FORMAT:
                raise ValueError(f"{cls.path(folder)} has format {metadata.get('format')}, not {WEIGHTS_FORMAT}.")
            network = cls(**json.loads(metadata["settings"]))
            network.load_state_dict({key: file.get_tensor(key) for key in network.state_dict()})
        return network.eval()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported())
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def standardize(images: Tensor) -> Tensor:
    """Take the scanner's units out of ``[batch, 1, i, j, k]`` images, and temper their hot spots."""
    axes = (1, 2, 3, 4)
    images = images.clamp(min=0)
    # Square roots keep a small, very hot object from setting the level.
    roots = images.sqrt()
    head = roots > roots.mean(axes, keepdim=True)
    level = ((roots * head).sum(axes, keepdim=True) / head.sum(axes, keepdim=True).clamp(min=1)).square()
    return 2 * torch.log1p((images / level.clamp(min=1e-30)).clamp(max=8)) - 0.5


class PoseNet(Network):
    """Says of each voxel whether it is inside the skull, and where it lies in MNI space."""

    name = "pose"

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 96)) -> None:
        super().__init__(widths=widths)
        self.unet = UNet(1, 4, widths)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From images on POSE_GRID, logits ``[batch, i, j, k]`` and MNI points on POSE_GRID.halved."""
        output = self.unet(standardize(images)).movedim(1, -1)
        return 4 * output[..., 0], 60 * output[..., 1:] + output.new_tensor(BRAIN_CENTRE_MM)


class TissueNet(Network):
    """Estimates tissue fractions from a PET that is roughly in MNI space."""

    name = "tissue"

    def __init__(self, widths: Sequence[int] = (16, 40, 64, 96)) -> None:
        super().__init__(widths=widths)
        self.unet = UNet(1, len(Tissue), widths)

    def forward(self, images: Tensor) -> Tensor:
        """From images on IMAGE_GRID, logits ``[batch, Tissue, i, j, k]`` on FIELD_GRID."""
        return 4 * self.unet(standardize(images))


class GreyNet(Network):
    """Weighs the voxels, so that a weighted mean of the PET is its mean in the person's own labels.

    The tissue fractions alone would not do: they are more blurred than an MRI's, and take in too much of the white
    matter and the fluid around. A weight is a multiple of its tissue's fraction, and can be negative.
    """

    name = "grey"

    def __init__(self, widths: Sequence[int] = (16, 24, 48, 64)) -> None:
        super().__init__(widths=widths)
        self.unet = UNet(8 + len(Tissue), len(GREY), widths, stem=1, stride=1)

    def forward(self, images: Tensor, tissues: Tensor) -> Tensor:
        """From images on IMAGE_GRID and their tissues, ``[batch, GREY, i, j, k]`` on FIELD_GRID."""
        # The brain never reaches the outer four voxels.
        inner, fine = tissues[..., 4:-4, 4:-4, 4:-4], standardize(images[..., 8:-8, 8:-8, 8:-8])[:, 0]
        octants = [fine[:, i::2, j::2, k::2] for i, j, k in product((0, 1), repeat=3)]
        factors = 1 + self.unet(torch.cat([torch.stack(octants, dim=1), 2 * inner], dim=1))
        return functional.pad(inner[:, GREY] * factors, (4,) * 6)


def _landmarks(tissues: Tensor) -> Tensor:
    """For a batch, the tissue maps that guide a warp: each inside the skull, the skull, and three envelopes."""
    cerebellum = tissues[:, Tissue.CEREBELLAR_GREY] + tissues[:, Tissue.CEREBELLAR_WHITE]
    envelopes = torch.stack([tissues[:, BRAIN].sum(1), tissues[:, INTRACRANIAL].sum(1), cerebellum], dim=1)
    return torch.cat([tissues[:, : Tissue.SOFT_TISSUE], envelopes], dim=1)


class Stage(nn.Module):
    """One U-Net of a cascade. It sees the tissues as warped so far, on its own grid, and adds to the field."""

    template: Tensor
    gradient: Tensor

    def __init__(self, grid: Grid, widths: Sequence[int]) -> None:
        super().__init__()
        self.grid = grid
        template = Volume(_landmarks(load_template().tissues[None])[0], FIELD_GRID.affine)
        gradient = torch.stack(torch.gradient(template.blurred(6.0).regridded(grid), dim=(1, 2, 3)))
        self.register_buffer("template", _smoothed_for(grid, template).regridded(grid), persistent=False)
        self.register_buffer("gradient", gradient, persistent=False)
        self.unet = UNet(len(self.template) + 12, 3, widths, stem=2)

    def forward(self, landmarks: Volume, field: Tensor) -> Tensor:
        with torch.autocast(field.device.type, enabled=False):
            so_far = Volume(field, FIELD_GRID.affine).regridded(self.grid)
            points = self.grid.points_like(so_far) + so_far.movedim(1, -1)
            pairs = zip(landmarks.data, points, strict=True)
            warped = torch.stack([Volume(maps, landmarks.affine).sample(at, "border") for maps, at in pairs])
            difference = warped - self.template
            # The pull of a classical registration. Without it, the networks take far longer to learn.
            pull = difference[:, None] * self.gradient
            pulls = [pull[:, :, BRAIN].sum(2), pull[:, :, -3] + pull[:, :, -1], pull[:, :, -2]]
            features = torch.cat([3 * difference, *(10 * each for each in pulls), so_far / 8], dim=1)
        knots = 4 * self.unet(features)
        with torch.autocast(field.device.type, enabled=False):
            return field + spline(knots, FIELD_GRID.shape)


def _smoothed_for(grid: Grid, volume: Volume) -> Volume:
    return volume if grid == FIELD_GRID else volume.blurred(6.0)


class Cascade(nn.Module):
    """Coarse stages, which see 8 mm voxels, and then fine ones, which see 4 mm. Each is given by its widths."""

    def __init__(self, coarse: Sequence[Sequence[int]], fine: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.grids = [FIELD_GRID.halved] * len(coarse) + [FIELD_GRID] * len(fine)
        self.stages = nn.ModuleList(map(Stage, self.grids, [*coarse, *fine], strict=True))

    def forward(self, tissues: Tensor) -> list[Tensor]:
        """From a batch of fractions on FIELD_GRID, the displacement in mm ``[batch, 3, i, j, k]`` after each stage."""
        with torch.autocast(tissues.device.type, enabled=False):
            sharp = Volume(_landmarks(tissues), FIELD_GRID.affine)
            landmarks = {grid: _smoothed_for(grid, sharp) for grid in set(self.grids)}
        fields = [tissues.new_zeros(len(tissues), 3, *FIELD_GRID.shape)]
        for grid, stage in zip(self.grids, self.stages, strict=True):
            fields.append(stage(landmarks[grid], fields[-1].detach()))
        return fields[1:]


class WarpNet(Network):
    """Two cascades for the two warps: one follows the anatomy, and one does as SPM does."""

    name = "warp"

    def __init__(self, coarse: Sequence[int] = (48, 48, 48), fine: Sequence[int] = (32, 32, 48)) -> None:
        super().__init__(coarse=coarse, fine=fine)
        self.anatomical = Cascade([coarse, coarse], [fine])
        self.standard = Cascade([coarse, coarse], [])
