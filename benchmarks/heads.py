"""Simulated scans of heads that no network has seen, with the SUVRs that their own labels give."""

from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from torch.nn import functional

from appliance.inference.geometry import Grid, Volume, fit_affine, lattice, transform, translation
from appliance.inference.template import FIELD_GRID, MNI_GRID, load_template, read_volume
from appliance.regions import ADNI_SUMMARY, REGIONS
from appliance.training.anatomy import CHANNEL, IN_BRAIN, compartments_of, read_channels, tissues_of
from appliance.training.heads import Head, template_head
from appliance.training.registration import register
from appliance.training.simulator import Placement, Scanner, Spread, acquire, draw_placement, draw_scanner
from appliance.training.uptake import Uptake, draw_uptake, paint

WITH_PARCELS = ("aomic_0001", "aomic_0002", "brainload_subject1", "mne_ecog", "mne_seeg", "spl_atlas")
LARGE_VENTRICLES = ("synthseg_14", "synthseg_17")
GRID = Grid((112, 120, 96), 2.0, (0.0, 0.0, 0.0))
ON_THE_COUCH = Spread(degrees=(9, 4, 5), shift_mm=3, size=0.9, size_spread=0.02, warp_mm=1.5)
# A research population's Centiloids, by percentile. The ends are extrapolated.
PERCENTILES, CENTILOIDS = (0, 5, 25, 50, 75, 95, 100), (-18, -12, -2, 11, 66, 106, 140)
# What 100 CL adds to the cortex before blurring: from about florbetapir's to about PiB's.
LOAD_AT_100_CL = (1.5, 2.6)
# Real scans' white matter is at least this bright before blurring. Training goes lower.
LEAST_WHITE = 1.9


@dataclass(frozen=True)
class Person:
    head: Head
    points: torch.Tensor
    """A sample of the label map's grey matter and cerebellum."""
    labels: torch.Tensor


@dataclass(frozen=True)
class Simulated:
    person: Person
    uptake: Uptake
    placement: Placement
    scanner: Scanner

    def volume(self) -> Volume:
        head = self.person.head
        return Volume(acquire(head, paint(head, self.uptake), self.placement, self.scanner), GRID.affine)

    def own_means(self, volume: Volume) -> dict[str, float]:
        """For each region, and for ADNI's summary region."""
        person = self.person
        points = self.placement.from_mni(transform(np.linalg.inv(person.head.from_mni), person.points))
        values, regions = volume.sample(points)[0], {name: region.both for name, region in REGIONS.items()}
        return {
            name: float(values[torch.isin(person.labels, torch.tensor(labels))].mean())
            for name, labels in (regions | {"adni": ADNI_SUMMARY}).items()
        }


def as_image(volume: Volume) -> nib.Nifti1Image:
    return nib.Nifti1Image(volume.data[0].numpy(), volume.affine)


def draw(person: Person, rng: np.random.Generator, kind: str = "amyloid") -> Simulated:
    uptake = draw_uptake(rng, kind)
    if kind == "amyloid":
        while uptake.levels["white"] < LEAST_WHITE:
            uptake = draw_uptake(rng, kind)
        centiloid = np.interp(rng.uniform(0, 100), PERCENTILES, CENTILOIDS)
        uptake = replace(uptake, load=max(0.0, centiloid) / 100 * rng.uniform(*LOAD_AT_100_CL))
    # The whole brain is in view, as it must be for a number.
    scanner = replace(draw_scanner(rng), lowest_mm=rng.uniform(-110, -85), highest_mm=500.0)
    return Simulated(person, replace(uptake, lesion_radius_mm=0.0), draw_placement(GRID, ON_THE_COUCH, rng), scanner)


def load_person(label_map: Path) -> Person:
    """A map with no skull gets the template's. One with no parcels gets their names from the template."""
    compartments = compartments_of(read_channels(label_map))
    warp = register(tissues_of(compartments), load_template().tissues)
    if not compartments.data[CHANNEL["bone"]].any():
        compartments = _in_the_templates_skull(compartments, warp)

    labels = read_volume(label_map)
    grey = labels.data[0].long()
    grey = grey * (
        torch.isin(grey, torch.tensor([3, 42, 7, 46, 8, 47, 11, 12, 17, 18, 26, 50, 51, 53, 54, 58])) | (grey > 1000)
    )
    indices = grey.nonzero()[::7]
    points, names = transform(labels.affine, indices.float()), grey[indices.unbind(1)]
    nearest = transform(np.linalg.inv(MNI_GRID.affine), _to_mni(points, warp)).round().long()
    nearest = nearest.clamp(torch.tensor(0), torch.tensor(MNI_GRID.shape) - 1)
    borrowed = load_template().territories[nearest.unbind(1)]
    names = torch.where((names == 3) | (names == 42), borrowed * (borrowed > 1000), names)
    return Person(Head(compartments, warp, warp, warp), points, names)


def _to_mni(points: torch.Tensor, warp: torch.Tensor) -> torch.Tensor:
    back = np.linalg.inv(fit_affine(FIELD_GRID.points, warp, torch.ones(FIELD_GRID.shape)))
    residual = Volume((transform(back, warp) - FIELD_GRID.points).movedim(-1, 0), FIELD_GRID.affine)
    mni = roughly = transform(back, points)
    for _ in range(8):
        mni = torch.lerp(mni, roughly - residual.sample(mni, "border").movedim(0, -1), 0.6)
    return mni


def _in_the_templates_skull(brain: Volume, warp: torch.Tensor) -> Volume:
    filled = brain.data.sum(0).nonzero()
    low, high = filled.min(0).values.tolist(), filled.max(0).values.tolist()
    maps = functional.pad(brain.data[:, *map(slice, low, np.add(high, 1), strict=True)], (18,) * 6)
    affine = brain.affine @ translation(np.subtract(low, 18))
    template = template_head().compartments
    around = template.data * ~IN_BRAIN.view(-1, 1, 1, 1)
    around[CHANNEL["csf"]] += template.data[IN_BRAIN].sum(0) + around[CHANNEL["ventricle"]]
    around[CHANNEL["ventricle"]] = 0
    placed = Volume(around, template.affine).sample(_to_mni(lattice(maps.shape[1:], affine), warp), "border")
    return Volume(maps + placed * (1 - maps.sum(0)).clamp(min=0), affine)
