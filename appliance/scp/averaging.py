"""Time frames to one volume. Only one frame is decoded at a time."""

from collections.abc import Sequence

import numpy as np
from nibabel.affines import voxel_sizes

from appliance.scp.series import Frame

# A slab thinner than this holds too little of a head to align.
THINNEST_MM = 60


def average(frames: Sequence[Frame], affine: np.ndarray, realign: bool) -> tuple[np.ndarray, float | None]:
    """The mean of the frames, weighted by duration, and the largest movement in mm if they were realigned."""
    total = frames[0].voxels()
    if len(frames) == 1:
        return total, None
    reference, movements_mm = None, []
    if realign and min(voxel_sizes(affine) * total.shape) >= THINNEST_MM:
        # Imported here, since scipy takes longer to load than a static series takes to read.
        from appliance.scp.motion import Reference

        reference = Reference(total, affine)

    durations = [frame.duration_min or 0.0 for frame in frames]
    weights = np.array(durations if all(durations) else [1.0] * len(frames), dtype=np.float32)
    weights /= weights.sum()
    total *= weights[0]
    for frame, weight in zip(frames[1:], weights[1:], strict=True):
        voxels = frame.voxels()
        if reference:
            movements_mm.append(round(reference.realign(voxels), 1))
        voxels *= weight
        total += voxels
    return total, max(movements_mm, default=None)
