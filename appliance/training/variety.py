"""More brains from few label maps: the borders of the grey matter are moved, as they differ between people."""

from dataclasses import replace

import numpy as np
import torch

from appliance.inference.geometry import FWHM_PER_SIGMA, Volume
from appliance.training.anatomy import CHANNEL, compartments_of
from appliance.training.heads import Head
from appliance.training.uptake import smooth_noise

# How far the first compartment of each pair may advance into the second, in mm. A negative value is a retreat.
BORDERS_MM = {
    ("white", "cortex"): (-0.8, 1.1),
    ("cortex", "csf"): (-0.8, 0.9),
    ("cerebellar_white", "cerebellar_grey"): (-1.5, 2.2),
    ("cerebellar_grey", "csf"): (-1.2, 1.2),
}


def varied(head: Head, rng: np.random.Generator) -> Head:
    """The labels themselves are changed, since mixing their fractions would blur the borders. The warps stay."""
    if head.channels is None:
        return head
    channels = head.channels.data[0].clone()
    for names, (low, high) in BORDERS_MM.items():
        first, second = (CHANNEL[name] for name in names)
        found = (channels == first).nonzero()
        box = channels[*map(slice, (found.amin(0) - 5).clamp(min=0), found.amax(0) + 6, strict=True)]
        sides = Volume(torch.stack([box == first, box == second]).float(), head.channels.affine)
        near = sides.blurred(high * FWHM_PER_SIGMA).data
        shift = (rng.triangular(low, 0, high) + 0.12 * (high - low) * smooth_noise(sides, 40, rng)) / high
        # At x SDs of the smoothing beyond a flat border, the smoothed side is at Φ(−x).
        reached = near > torch.special.ndtr(-shift.abs())
        box.masked_fill_(reached[0] & (shift > 0) & (sides.data[1] > 0), first)
        box.masked_fill_(reached[1] & (shift < 0) & (sides.data[0] > 0), second)
    moved = Volume(channels[None], head.channels.affine)
    return replace(head, compartments=compartments_of(moved), channels=moved)
