"""The whole analysis of one scan."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from appliance.config import Report
from appliance.inference import qc
from appliance.inference.focal import focal_uptake
from appliance.inference.geometry import Volume
from appliance.inference.measurement import centiloid_suvr, regional_numbers
from appliance.inference.model import Model
from appliance.inference.normalization import normalize
from appliance.inference.pattern import fit_pattern
from appliance.inference.pose import find_pose
from appliance.inference.second_reader import second_reading, second_status
from appliance.inference.uncertainty import alignment_spread, interval
from appliance.inference.views import report_views, standard_view
from appliance.normals import Normals, load_normals
from appliance.result import Result, Status, Thresholds
from appliance.scan import Outcome, Scan, Withheld
from appliance.tracers import TRACERS

CARRIED_OVER = ("outcome", "reason", "cause", "source", "tracer", "tracer_basis", "timing", "amendment")


@dataclass(frozen=True)
class Site:
    """What a site may change of the analysis."""

    thresholds: Thresholds = field(default_factory=Thresholds)
    normals: dict[str, Normals] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Report) -> Site:
        thresholds = Thresholds(
            negative_below_cl=settings.negative_below_cl, positive_above_cl=settings.positive_above_cl
        )
        return cls(thresholds, load_normals(settings.normals))

    def outdated(self, model: Model) -> list[Normals]:
        """Another model's SUVRs are on another scale."""
        return [each for each in self.normals.values() if each.model_version != model.version]


ANY_SITE = Site()


@torch.inference_mode()
def analyse(scan: Scan, model: Model, site: Site = ANY_SITE, for_report: bool = True) -> Result:
    known = {name: getattr(scan, name) for name in CARRIED_OVER} | {
        "model_version": model.version,
        "thresholds": site.thresholds,
    }
    if not scan.arrays or scan.tracer is None:
        return Result.model_validate(known)

    image = volume_from(scan.arrays["voxels"], scan.arrays["affine"])
    try:
        normalized = normalize(image, find_pose(image, model.pose), model)
        pattern, spread = fit_pattern(normalized), alignment_spread(normalized)
        suvr, tracer = centiloid_suvr(normalized.standard), TRACERS[scan.tracer]
        qc.check(normalized, pattern, spread, tracer.slope * suvr)
    except Withheld as objection:
        return Result.model_validate(known | objection.verdict)

    numbers: dict[str, Any] = {"suvr": round(suvr, 4)} | regional_numbers(normalized)
    reading = second_reading(normalized, model.second_reader)
    numbers["resnet_suvr"], numbers["resnet_standard_suvr"] = reading
    if scan.outcome is Outcome.REPORTED:
        numbers["resnet_status"] = second_status(*reading, tracer)
        # The status goes by the Centiloid as it is printed, so that the two never seem to disagree.
        centiloid = round(tracer.centiloid(suvr), 1) + 0.0
        numbers |= {"centiloid": centiloid, "centiloid_interval": interval(suvr, spread, tracer, site.thresholds)}
        numbers["amyloid_status"] = status = site.thresholds.status(centiloid)
        numbers["focal_uptake"] = () if status is Status.POSITIVE else focal_uptake(pattern)
        if (normals := site.normals.get(tracer.name)) and normals not in site.outdated(model):
            numbers["z_scores"] = normals.z_scores(numbers["regions"] + numbers["regions_over_whole_cerebellum"])
    arrays = standard_view(normalized) | (report_views(normalized) if for_report else {})
    arrays |= {"scan_affine": scan.arrays["affine"], "scan_shape": np.array(scan.arrays["voxels"].shape)}
    return Result.model_validate(known | numbers | {"arrays": arrays})


def volume_from(voxels: np.ndarray, affine: np.ndarray) -> Volume:
    """An odd unit is scaled away, so that none is too large or too small for float32."""
    data = torch.from_numpy(voxels.T)
    peak = max(float(data.max()), torch.finfo(torch.float32).tiny)
    return Volume((data if 1 <= peak <= 1e7 else data / peak)[None].contiguous(), affine[:, [2, 1, 0, 3]])
