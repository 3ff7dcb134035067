"""The lesson of the network that weighs the grey matter for the regional means."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from appliance.inference.geometry import Volume, along_each_axis, transform
from appliance.inference.networks import GreyNet, Network
from appliance.inference.template import FIELD_GRID, GREY, IMAGE_GRID
from appliance.training.anatomy import COMPARTMENTS
from appliance.training.heads import Head
from appliance.training.lessons import POSED, AfterTissues, Example
from appliance.training.simulator import acquire, draw_placement, draw_scanner
from appliance.training.uptake import draw_uptake, paint
from appliance.training.variety import varied

SCANS_PER_HEAD = 8
# Fractions at 2 mm, interpolated, are more blurred than their labels by about this much.
LATTICE_MM = 2.4
# About the size of a region.
LOCAL_MM = 45.0


class GreyLesson(AfterTissues):
    network = GreyNet
    steps = 4_000
    reuse = 6

    def __init__(self, heads: Sequence[Head], models: Path, device: torch.device) -> None:
        super().__init__(heads, models, device)
        self._ahead: list[tuple[Head, Volume]] = []

    def example(self, rng: np.random.Generator) -> Example:
        if not self._ahead:
            head = varied(self.heads[int(rng.integers(len(self.heads)))], rng)
            self._ahead = [(head, _grey_of(head))] * SCANS_PER_HEAD
        head, grey = self._ahead.pop()
        placement = draw_placement(IMAGE_GRID, POSED, rng)
        image = acquire(head, paint(head, draw_uptake(rng, "amyloid")), placement, draw_scanner(rng))
        truth = grey.sample(transform(head.from_mni, placement.to_mni(IMAGE_GRID)))
        tissues = self._tissues(image)
        volumes, activities = (functional.avg_pool3d(each, 2) for each in (truth, truth * image))
        return {"image": image, "tissues": tissues, "volumes": volumes, "activities": activities}

    def losses(self, network: Network, batch: Example) -> dict[str, Tensor]:
        """Errors of the means in percent. The other two keep the weights in their place."""
        weights = network(batch["image"], batch["tissues"])
        with torch.autocast(weights.device.type, enabled=False):
            maps = weights, weights * _as_weighed(batch["image"]), batch["volumes"], batch["activities"]
            both = torch.stack([functional.avg_pool3d(each, 4) for each in maps]).unflatten(0, (2, 2))
            # A fifth channel is the whole cerebellum.
            both = torch.cat([both, both[:, :, :, -2:].sum(3, keepdim=True)], dim=3)

            totals = both.sum((-3, -2, -1))
            means = totals[:, 1] / totals[:, 0]
            cortex, deep, grey, _, whole = (means[0] / means[1] - 1).T
            errors = torch.stack([cortex, deep / 3, grey, whole / 2, cortex - grey])

            local_sums = Volume(both[:, :, :, :2], FIELD_GRID.halved.halved.affine).blurred(LOCAL_MM).data
            (volume, activity), (true_volume, true_activity) = local_sums
            true_volume = true_volume.clamp(min=1e-4)
            # Weights that shrink to nothing must gain nothing by it.
            mean = activity / torch.maximum(volume, true_volume / 2)
            local = (mean * true_volume - true_activity).abs().sum((-3, -2, -1)) / true_activity.sum((-3, -2, -1))
            return {
                "means": 100 * (errors.square() + 1e-4).sqrt().mean(),
                "local": 100 * (local[:, 0] + local[:, 1] / 3).mean() / 2,
                "volumes": 5 * (totals[0, 0] / totals[1, 0] - 1).abs().mean(),
                "weights": 15 * ((weights - maps[2]).square().sum((2, 3, 4)) / maps[2].sum((2, 3, 4))).mean(),
            }


def _grey_of(head: Head) -> Volume:
    """The fractions of GREY, sharpened so that their means are those of the labels."""
    member = torch.tensor([[float(each.tissue == tissue) for each in COMPARTMENTS.values()] for tissue in GREY])
    grey = Volume(torch.tensordot(member, head.compartments.data, dims=1), head.compartments.affine)
    return Volume(2 * grey.data - grey.blurred(LATTICE_MM).data, grey.affine)


def _as_weighed(images: Tensor) -> Tensor:
    """From IMAGE_GRID to what each weight on FIELD_GRID takes in, once it is interpolated."""
    distances = ((torch.arange(2 * size) - 0.5) / 2 - torch.arange(size)[:, None] for size in FIELD_GRID.shape)
    return along_each_axis(images, [(1 - distance.abs()).clamp(min=0) / 2 for distance in distances])
