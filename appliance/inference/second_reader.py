"""The second reader: the ResNet of Reith et al. (AJNR 2020;41:980), which reads three slices and uses no warp."""

from collections.abc import Sequence
from functools import cache

from torch import Tensor
from torch.nn import functional

from appliance.inference.geometry import Grid, Volume
from appliance.inference.normalization import Normalized
from appliance.inference.resnet import ResNet
from appliance.inference.template import BRAIN_CENTRE_MM, IMAGE_GRID, Tissue
from appliance.result import Status
from appliance.tracers import Tracer

# ADNI's voxels are 1.5 mm of a real head, which is 0.9 of MNI's in size.
ADNI_GRID = Grid((160, 160, 96), 1.5 / 0.9, BRAIN_CENTRE_MM)
SLICES = {
    1: (50,),
    3: (40, 50, 60),
    9: tuple(range(10, 91, 10)),
    27: (0, 3, 7, 10, 14, 17, 21, 25, 28, 32, 35, 39, 42, 46, 50, 53, 57, 60, 64, 67, 71, 75, 78, 82, 85, 89, 93),
}
HOTTEST_SUVR = 5.0
POSITIVE_ABOVE_CL = 20


def slices_of(posed: Tensor, tissues: Tensor, numbers: Sequence[int]) -> Tensor:
    """Slices ``[len(numbers), 160, 160]`` of a scan on IMAGE_GRID.

    As ADNI's images are, they are divided by the cerebellum's level, which three slices do not show.
    """
    weights = (tissues[Tissue.CEREBELLAR_GREY] + tissues[Tissue.CEREBELLAR_WHITE]).square()
    level = (functional.avg_pool3d(posed, 2)[0] * weights).sum() / weights.sum()
    return (Volume(posed, IMAGE_GRID.affine).sample(_points(tuple(numbers)))[0] / level).clamp(0, HOTTEST_SUVR)


@cache
def _points(numbers: tuple[int, ...]) -> Tensor:
    return ADNI_GRID.points[:, :, numbers].movedim(2, 0).contiguous()


def second_reading(normalized: Normalized, network: ResNet) -> tuple[float, float]:
    """ADNI's summary SUVR, and the standard Centiloid SUVR."""
    slices = slices_of(normalized.posed, normalized.tissues.data, SLICES[network.settings["channels"]])
    summary, standard = network(slices[None].to(network.gain.device))[0].tolist()
    return round(summary, 3), round(standard, 3)


def second_status(summary: float, standard: float, tracer: Tracer) -> Status:
    positive = summary > tracer.adni_cutoff if tracer.adni_cutoff else tracer.centiloid(standard) > POSITIVE_ABOVE_CL
    return Status.POSITIVE if positive else Status.NEGATIVE
