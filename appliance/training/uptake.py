"""Where the tracer goes: a random draw of uptake levels, and its painting onto a head."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from appliance.inference.geometry import Volume, spline
from appliance.training.anatomy import CHANNEL, COMPARTMENTS, IN_BRAIN
from appliance.training.heads import Head

# Uptake without amyloid, over cerebellar grey and before blurring. The ranges span the five tracers.
_GREY_RANGES = {
    "cortex": (0.95, 1.55),
    "hippocampus": (0.95, 1.6),
    "striatum": (1.0, 1.7),
    "thalamus": (1.0, 2.0),
    "cerebellar_grey": (1.0, 1.0),
    "ventricle": (0.0, 0.45),
    "csf": (0.0, 0.55),
    "blood": (0.3, 1.6),
}
# Over the cerebral white matter.
_WHITE_RANGES = {
    "white": (1.0, 1.0),
    "white_lesion": (0.5, 1.0),
    "pallidum": (0.7, 1.1),
    "cerebellar_white": (0.85, 1.45),
    "brainstem": (0.8, 1.25),
    "spinal_cord": (0.5, 1.1),
}
# Over one level that the tissues outside the brain share.
_OUTSIDE_RANGES = {
    "bone": (0.0, 0.9),
    "marrow": (0.0, 2.2),
    "muscle": (0.5, 1.3),
    "mucosa": (0.4, 2.0),
    "skin": (0.4, 2.0),
    "eye": (0.1, 0.7),
}

# What is not amyloid, over cerebellar grey: the white matter, the level outside the brain, the load, and
# the compartments that differ from the above. A negative load is a loss of metabolism or of blood flow.
# fmt: off
OTHER_KINDS = {
    "fdg": ((0.25, 0.45), (0.08, 0.35), (-0.5, 0.0), {
        "cortex": (1.0, 1.45), "hippocampus": (0.75, 1.0), "striatum": (1.15, 1.6), "thalamus": (1.05, 1.5),
        "pallidum": (0.6, 0.9), "cerebellar_white": (0.35, 0.6), "brainstem": (0.6, 0.85), "csf": (0.0, 0.15),
    }),
    "perfusion": ((0.35, 0.7), (0.1, 0.45), (-0.35, 0.0), {
        "cortex": (0.85, 1.15), "hippocampus": (0.75, 1.0), "striatum": (1.05, 1.35), "thalamus": (1.05, 1.4),
        "pallidum": (0.7, 1.0), "cerebellar_white": (0.5, 0.9), "brainstem": (0.8, 1.1), "csf": (0.0, 0.25),
    }),
    "tau": ((0.8, 1.35), (0.4, 1.4), (0.0, 2.5), {
        "cortex": (0.9, 1.3), "hippocampus": (1.0, 2.0), "striatum": (0.7, 2.0), "thalamus": (0.7, 1.6),
        "pallidum": (0.8, 2.3), "cerebellar_white": (0.8, 1.3), "brainstem": (0.65, 1.2),
    }),
}
# fmt: on


@dataclass(frozen=True)
class Uptake:
    levels: dict[str, float]
    """For each compartment, over cerebellar grey."""
    load: float
    """What amyloid adds to the cortex where it is densest."""
    patchiness: float
    """0 for the usual spread of amyloid, 1 for a random one."""
    lesion_radius_mm: float
    seed: int
    one_sided: float = 0.0
    """From -1, for amyloid on the left only, to 1, for the right only."""


def draw_uptake(rng: np.random.Generator, kind: str | None = None) -> Uptake:
    """`kind` is "amyloid" or one of OTHER_KINDS. By default a few are not amyloid, so that such scans align too."""
    kind = kind or ("amyloid" if rng.random() > 0.08 else str(rng.choice(list(OTHER_KINDS))))
    amyloid = (1.35, 3.2), (0.15, 1.25), (0.0, 2.8 * (rng.random() < 0.62))
    white, outside, load, others = (*amyloid, {}) if kind == "amyloid" else OTHER_KINDS[kind]
    return Uptake(
        levels=_levels(rng.uniform(*white), rng.uniform(*outside), rng.uniform)
        | {name: rng.uniform(*limits) for name, limits in others.items()},
        load=rng.uniform(*load),
        patchiness=rng.random() ** 2,
        lesion_radius_mm=rng.uniform(8, 28) if rng.random() < 0.15 else 0.0,
        seed=int(rng.integers(2**32)),
        one_sided=rng.uniform(-1, 1) if rng.random() < 0.15 else 0.0,
    )


def typical_uptake(load: float, seed: int) -> Uptake:
    """The middle of every range, and the usual spread of amyloid."""
    return Uptake(_levels(2.4, 0.7, lambda low, high: (low + high) / 2), load, 0.0, 0.0, seed)


def _levels(white: float, outside: float, pick: Callable[[float, float], float]) -> dict[str, float]:
    groups = (1.0, _GREY_RANGES), (white, _WHITE_RANGES), (outside, _OUTSIDE_RANGES)
    return {name: scale * pick(*limits) for scale, ranges in groups for name, limits in ranges.items()}


def paint(head: Head, uptake: Uptake) -> Volume:
    """The true activity on the head's own lattice."""
    rng = np.random.default_rng(uptake.seed)
    fractions = head.compartments
    levels = np.array([uptake.levels[name] for name in COMPARTMENTS])
    binding, in_brain = np.zeros(len(COMPARTMENTS)), IN_BRAIN.numpy()
    for name, limits in {"cortex": (1, 1), "striatum": (0.4, 1.1), "hippocampus": (0, 0.3), "white": (0, 0.25)}.items():
        binding[CHANNEL[name]] = rng.uniform(*limits)
    mixes = torch.as_tensor(np.array([levels * in_brain, levels * ~in_brain, binding * uptake.load], np.float32))
    brain, outside, amyloid = torch.tensordot(mixes, fractions.data, dims=1)

    brain += rng.uniform(0, 0.45) * (uptake.levels["cerebellar_white"] - 1) * head.arbor_vitae
    rim, central = head.white_relief
    brain += max(0, uptake.levels["white"] - 1) * (rng.uniform(0, 0.8) * central - rng.uniform(0, 0.45) * rim)
    outside += rng.uniform(0, 0.8) * uptake.levels["muscle"] * head.scalp
    spared = rng.uniform(0.3, 0.85)
    pattern = torch.lerp(
        spared + (1 - spared) * head.amyloid_prone, (2 * smooth_noise(fractions, 30, rng)).sigmoid(), uptake.patchiness
    )
    if uptake.one_sided:
        pattern *= 1 - (-uptake.one_sided * head.side).clamp(min=0)
    brain = (brain + amyloid * pattern) * (1 + rng.uniform(0.02, 0.09) * smooth_noise(fractions, 18, rng))
    if uptake.lesion_radius_mm:
        brain *= infarct(head, uptake)
    outside = outside * ((0.05 + 0.45 * rng.random() ** 2) * smooth_noise(fractions, rng.uniform(10, 40), rng)).exp()
    return Volume((brain + outside)[None], fractions.affine)


def smooth_noise(like: Volume, scale_mm: float, rng: np.random.Generator) -> Tensor:
    """A smooth random field with an SD near 1, on this volume's lattice."""
    shape = like.data.shape[1:]
    counts = np.ceil(np.array(shape) * like.voxel_mm / scale_mm).astype(int) + 1
    return spline(3 * torch.as_tensor(rng.standard_normal((1, *counts), dtype=np.float32)), shape)[0]


def infarct(head: Head, uptake: Uptake) -> Tensor:
    """The share of uptake that is left around a ragged lesion somewhere in the brain."""
    fractions, radius_mm, rng = head.compartments, uptake.lesion_radius_mm, np.random.default_rng([uptake.seed, 1])
    sites = (fractions.data[CHANNEL["cortex"]] + fractions.data[CHANNEL["cerebellar_grey"]] > 0.5).nonzero()
    site = sites[rng.integers(len(sites))]
    i, j, k = (
        ((torch.arange(size) - centre) * step).square()
        for size, centre, step in zip(fractions.data.shape[1:], site, fractions.voxel_mm, strict=True)
    )
    distance = (i[:, None, None] + j[:, None] + k).sqrt() + 0.2 * radius_mm * smooth_noise(fractions, 15, rng)
    return 1 - rng.uniform(0.5, 0.95) * (radius_mm - distance).clamp(0, 1)


def lost_tissue(head: Head, uptake: Uptake) -> Volume:
    """The fraction of each voxel that is brain and lies within the infarct."""
    maps = head.compartments
    return Volume(((infarct(head, uptake) < 0.55) * maps.data[IN_BRAIN].sum(0))[None], maps.affine)
