"""Results to report on, and their objects."""

from pydicom import dcmread
from pydicom.uid import generate_uid

from appliance.config import DEFAULT_KINDS, Inference
from appliance.inference.analysis import ANY_SITE, analyse
from appliance.inference.model import load_model
from appliance.reports.objects import build_objects
from appliance.reports.pdf import render_pdf
from appliance.result import Interval, Thresholds
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from appliance.tracers import TRACERS

STATED = {"ManufacturerModelName": "Vision 600", "ReconstructionMethod": "OSEM 4i5s"}


def analysed(folder, site=ANY_SITE):
    return analyse(read_scan(find_one(folder)), load_model(Inference()), site)


def on_day(result, day, centiloid=None, **header):
    """The result as if from another study, on a scanner that its header describes. None removes an attribute."""
    header = result.source.header | STATED | {"StudyInstanceUID": generate_uid(), "StudyDate": day} | header
    series = {"series_uid": generate_uid()}
    instances = tuple(each.model_copy(update=series) for each in result.source.instances)
    source = result.source.model_copy(update={"header": {k: v for k, v in header.items() if v}, "instances": instances})
    if centiloid is None:
        return result.model_copy(update={"source": source})
    tracer = TRACERS[result.tracer]
    numbers = {
        "centiloid": centiloid,
        "suvr": (centiloid - tracer.intercept) / tracer.slope,
        "centiloid_interval": Interval(low=round(centiloid - 9), high=round(centiloid + 9), crosses=()),
        "amyloid_status": Thresholds().status(centiloid),
    }
    return result.model_copy(update=numbers | {"source": source})


def saved(document, folder, kinds=DEFAULT_KINDS):
    """The document's objects, as read back from their files."""
    objects = build_objects(document, render_pdf(document), kinds)
    for name, dataset in objects.items():
        dataset.save_as(folder / name, enforce_file_format=True)
    return {name: dcmread(folder / name) for name in objects}
