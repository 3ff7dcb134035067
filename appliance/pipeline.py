"""The way through with no store: files to `Scan` to `Result`."""

import os
from pathlib import Path

from nibabel.spatialimages import SpatialImage

from appliance.config import Inference
from appliance.inference.analysis import analyse
from appliance.inference.model import Model, load_model
from appliance.result import Result
from appliance.scan import Given, Refused
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.scp.nifti import NiftiSeries
from appliance.tracers import tracer_named


def quantify(
    path_or_image: str | os.PathLike[str] | SpatialImage, tracer: str | None = None, *, uptake_min: float | None = None
) -> Result:
    """Analyse one scan: a folder with one DICOM PET series, a NIfTI file, or a nibabel image.

    `tracer`, and `uptake_min` for the minutes from injection to the scan's start, serve where the header
    has none. A scan that gets no number raises nothing: see the result's `outcome` and `reason`.

    Raises FileNotFoundError, or ValueError for a name that is no tracer's or a folder with several series.
    """
    given = Given(tracer=None if tracer is None else tracer_named(tracer).name, uptake_min=uptake_min)
    scan = path_or_image if isinstance(path_or_image, SpatialImage) else Path(path_or_image)
    return analyse_one(scan, given, load_model(Inference()))


def analyse_one(scan: Path | SpatialImage, given: Given, model: Model) -> Result:
    try:
        series = NiftiSeries(scan) if isinstance(scan, SpatialImage) else find_one(scan)
    except Refused as objection:
        return Result(**objection.verdict)
    return analyse(read_scan(series, given), model, for_report=False)
