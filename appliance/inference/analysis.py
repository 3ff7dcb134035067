"""The whole analysis of one scan."""

import numpy as np
import torch

from appliance.inference import qc
from appliance.inference.geometry import Volume
from appliance.inference.measurement import centiloid_suvr, mean_in, regional_suvrs
from appliance.inference.model import Model
from appliance.inference.normalization import Normalized, normalize
from appliance.inference.pose import find_pose
from appliance.inference.template import MNI_GRID, load_template
from appliance.result import Result, Status
from appliance.scan import Outcome, Scan, Withheld
from appliance.tracers import TRACERS


@torch.inference_mode()
def analyse(scan: Scan, model: Model) -> Result:
    known = {"source": scan.source, "tracer": scan.tracer, "timing": scan.timing, "model_version": model.version}
    findings = {"outcome": scan.outcome, "reason": scan.reason}
    if not scan.arrays or scan.tracer is None:
        return Result.model_validate(known | findings)

    image = volume_of(scan, model.device)
    try:
        normalized = normalize(image, find_pose(image, model.pose), model)
        qc.check(image, normalized)
    except Withheld as objection:
        return Result.model_validate(known | {"outcome": Outcome.WITHHELD, "reason": str(objection)})

    suvr = centiloid_suvr(normalized.standard)
    numbers = {"suvr": round(suvr, 4), "regions": regional_suvrs(normalized.anatomical)}
    if scan.outcome is Outcome.REPORTED:
        # The status goes by the Centiloid as it is printed, so that the two never seem to disagree.
        centiloid = round(TRACERS[scan.tracer].centiloid(suvr), 1) + 0.0
        numbers |= {"centiloid": centiloid, "amyloid_status": Status.of(centiloid)}
    return Result.model_validate(known | findings | numbers | {"arrays": _pictures(normalized)})


def volume_of(scan: Scan, device: torch.device) -> Volume:
    """The scan's voxels, scaled to at most 1 so that no unit is too large or too small for float32."""
    voxels = torch.from_numpy(scan.arrays["voxels"].T).to(device)
    peak = max(float(voxels.max()), torch.finfo(torch.float32).tiny)
    return Volume((voxels / peak)[None].contiguous(), scan.arrays["affine"][:, [2, 1, 0, 3]])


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
