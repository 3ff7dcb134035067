"""The whole analysis of one scan."""

import numpy as np
import torch

from appliance.inference import qc
from appliance.inference.focal import focal_uptake
from appliance.inference.geometry import Volume
from appliance.inference.measurement import centiloid_suvr, mean_in, regional_numbers
from appliance.inference.model import Model
from appliance.inference.normalization import Normalized, normalize
from appliance.inference.pattern import fit_pattern
from appliance.inference.pose import find_pose
from appliance.inference.template import MNI_GRID, load_template
from appliance.inference.uncertainty import alignment_spread, interval
from appliance.result import Result, Status
from appliance.scan import Outcome, Scan, Withheld
from appliance.tracers import TRACERS

CARRIED_OVER = ("outcome", "reason", "source", "tracer", "tracer_basis", "timing", "amendment")


@torch.inference_mode()
def analyse(scan: Scan, model: Model) -> Result:
    known = {name: getattr(scan, name) for name in CARRIED_OVER} | {"model_version": model.version}
    if not scan.arrays or scan.tracer is None:
        return Result.model_validate(known)

    image = volume_from(scan.arrays["voxels"], scan.arrays["affine"])
    try:
        normalized = normalize(image, find_pose(image, model.pose), model)
        pattern, spread = fit_pattern(normalized), alignment_spread(normalized)
        qc.check(normalized, pattern, spread)
    except Withheld as objection:
        return Result.model_validate(known | {"outcome": Outcome.WITHHELD, "reason": str(objection)})

    suvr, tracer = centiloid_suvr(normalized.standard), TRACERS[scan.tracer]
    numbers = {"suvr": round(suvr, 4)} | regional_numbers(normalized)
    if scan.outcome is Outcome.REPORTED:
        # The status goes by the Centiloid as it is printed, so that the two never seem to disagree.
        centiloid = round(tracer.centiloid(suvr), 1) + 0.0
        numbers |= {"centiloid": centiloid, "centiloid_interval": interval(suvr, spread, tracer)}
        numbers["amyloid_status"] = status = Status.of(centiloid)
        numbers["focal_uptake"] = () if status is Status.POSITIVE else focal_uptake(pattern)
    return Result.model_validate(known | numbers | {"arrays": _pictures(normalized)})


def volume_from(voxels: np.ndarray, affine: np.ndarray) -> Volume:
    """Scaled to at most 1, so that no unit is too large or too small for float32."""
    data = torch.from_numpy(voxels.T)
    peak = max(float(data.max()), torch.finfo(torch.float32).tiny)
    return Volume((data / peak)[None].contiguous(), affine[:, [2, 1, 0, 3]])


def _pictures(normalized: Normalized) -> dict[str, np.ndarray]:
    template = load_template()
    level = mean_in(normalized.standard, template.whole_cerebellum)
    return {
        "affine": MNI_GRID.affine,
        "standard": (normalized.standard.image / level).numpy(),
        "anatomical": (normalized.anatomical.image / level).numpy(),
        "centiloid_cortex": template.centiloid_cortex.numpy().copy(),
        "whole_cerebellum": template.whole_cerebellum.numpy().copy(),
        "parcels": template.parcels.short().numpy(),
    }
