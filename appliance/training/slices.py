"""What the slice network learns from: real or simulated scans, as slices with their SUVRs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from appliance import regions
from appliance.inference.geometry import Volume, jacobian_determinant, lattice, transform
from appliance.inference.measurement import centiloid_suvr
from appliance.inference.model import Model
from appliance.inference.networks import TissueNet, mixed_precision
from appliance.inference.normalization import read_tissues
from appliance.inference.second_reader import slices_of
from appliance.inference.template import FIELD_GRID, IMAGE_GRID, MNI_GRID, load_template
from appliance.manifest import Row
from appliance.training.anatomy import CHANNEL
from appliance.training.heads import Head
from appliance.training.lessons import POSED
from appliance.training.pairs import read_pet
from appliance.training.simulator import acquire, draw_placement, draw_scanner
from appliance.training.uptake import draw_uptake, paint

POINTS_PER_REGION = 12_000


@dataclass(frozen=True)
class Sample:
    person: str
    slices: Tensor
    suvrs: Tensor
    """ADNI's summary SUVR, and the standard Centiloid SUVR."""


@dataclass(frozen=True)
class Scans:
    people: np.ndarray
    numbers: tuple[int, ...]
    """Which of ADNI's slices the channels are."""
    slices: Tensor
    suvrs: Tensor

    @classmethod
    def of(cls, samples: Iterable[Sample], numbers: Sequence[int]) -> Scans:
        people, slices, suvrs = zip(*((each.person, each.slices.half(), each.suvrs) for each in samples), strict=True)
        return cls(np.array(people), tuple(numbers), torch.stack(slices), torch.stack(suvrs))

    def part(self, chosen: np.ndarray, numbers: Sequence[int]) -> Scans:
        channels = [self.numbers.index(number) for number in numbers]
        return Scans(self.people[chosen], tuple(numbers), self.slices[:, channels][chosen], self.suvrs[chosen])


@torch.no_grad()
def real_sample(row: Row, model: Model, numbers: Sequence[int]) -> Sample:
    """The standard SUVR, which a manifest does not give, is the node's own."""
    person, suvr = row.cells.get("person"), row.number("suvr")
    if not person or suvr is None or not 0.3 < suvr < 5:
        raise row.fault('it needs a "person", and a "suvr" between 0.3 and 5.')
    normalized = read_pet(row, "scan", model)
    slices = slices_of(normalized.posed, normalized.tissues.data, numbers)
    return Sample(person, slices, torch.tensor([suvr, centiloid_suvr(normalized.standard)]))


@torch.no_grad()
def simulated_samples(
    person: str, head: Head, tissue_net: TissueNet, numbers: Sequence[int], rng: np.random.Generator
) -> Iterator[Sample]:
    """Endless scans of one head, on the CPU."""
    points = _region_points(head, rng)
    while True:
        placement = draw_placement(IMAGE_GRID, POSED, rng)
        image = acquire(head, paint(head, draw_uptake(rng, "amyloid")), placement, draw_scanner(rng))
        means = Volume(image, IMAGE_GRID.affine).sample(placement.from_mni(points))[0].mean(1)
        with mixed_precision(image.device):
            tissues = read_tissues(image, tissue_net).mean(0)
        yield Sample(person, slices_of(image, tissues, numbers), means[::2] / means[1::2])


def _region_points(head: Head, rng: np.random.Generator) -> Tensor:
    """Even samples of the head's summary region and cerebellum, and of the two standard masks, after its affine."""
    template, maps = load_template(), head.compartments

    def fine(field: Tensor) -> Tensor:
        return Volume(field.movedim(-1, 0), FIELD_GRID.affine).regridded(MNI_GRID).movedim(0, -1)

    anatomical, standard = fine(head.anatomical), fine(head.standard)
    cortex = Volume(maps.data[[CHANNEL["cortex"]]], maps.affine).sample(anatomical)[0]
    summary = torch.isin(template.territories, torch.tensor(regions.ADNI_SUMMARY))
    cerebellum = maps.data[CHANNEL["cerebellar_grey"]] + maps.data[CHANNEL["cerebellar_white"]]
    weighted = (
        (anatomical, summary * cortex * jacobian_determinant(anatomical, MNI_GRID.spacing_mm).clamp(min=0)),
        (lattice(cerebellum.shape, maps.affine), cerebellum),
        (standard, template.centiloid_cortex),
        (standard, template.whole_cerebellum),
    )
    drawn = []
    for points, weights in weighted:
        # Steps of equal weight through the voxels give a steadier mean than independent draws do.
        total = weights.flatten().double().cumsum(0)
        steps = (torch.arange(POINTS_PER_REGION) + rng.random()).double() * total[-1] / POINTS_PER_REGION
        drawn.append(points.reshape(-1, 3)[torch.searchsorted(total, steps)])
    return transform(np.linalg.inv(head.from_mni), torch.stack(drawn))
