"""A series' folder of outputs, and the fingerprint that tells whether it is finished and current."""

import gzip
import hashlib
from collections.abc import Iterable
from pathlib import Path

import nibabel as nib

from appliance.cohort.tasks import Options, Task
from appliance.result import Result
from appliance.scp.nifti import sidecar_of
from appliance.version import VERSION

FINGERPRINT = "fingerprint"
OUTPUTS = ("result.json", "report.pdf", "normalized.nii.gz", "dicom/*.dcm")


def describe_inputs(task: Task, options: Options, model_version: str) -> str:
    """All that the outputs depend on. Files go by their size and their time of change."""
    found, settings = task.found, options.settings
    files = *(found.files or (found.place, sidecar_of(found.place))), settings.logo, *settings.normals
    states = [
        (file.name, (state := file.stat()).st_size, state.st_mtime_ns) for file in files if file and file.exists()
    ]
    return repr((VERSION, model_version, states, task.given, settings, options.reports, sorted(options.kinds)))


def finished(folder: Path, inputs: str) -> Result | None:
    mark = folder / FINGERPRINT
    if mark.exists() and mark.read_bytes() == _fingerprint(folder, inputs):
        return Result.model_validate_json((folder / "result.json").read_bytes())
    return None


def clear(folder: Path) -> Path:
    """An earlier run's report must not outlive its result."""
    folder.mkdir(parents=True, exist_ok=True)
    for stale in _files(folder, (FINGERPRINT, *OUTPUTS)):
        stale.unlink()
    return folder


def write_result(result: Result, folder: Path) -> None:
    (folder / "result.json").write_text(result.model_dump_json(indent=2), encoding="utf-8")


def write_all(result: Result, task: Task, options: Options, folder: Path, inputs: str) -> None:
    clear(folder)
    if result.arrays:
        image = nib.Nifti1Image(result.arrays["standard"], result.arrays["affine"])
        image.set_sform(image.affine, code="mni")
        image.header.set_xyzt_units("mm")
        # Noisy floats shrink by a tenth, and that would take a tenth of a scan's whole time.
        (folder / "normalized.nii.gz").write_bytes(gzip.compress(image.to_bytes(), compresslevel=0))
    if options.reports:
        # Imported here, since the drawing libraries take longer to load than a scan takes to analyse.
        from appliance.reports.document import Document
        from appliance.reports.objects import build_objects
        from appliance.reports.pdf import render_pdf

        document = Document(result, options.settings, input_name=task.found.place.name)
        pdf = render_pdf(document)
        (folder / "report.pdf").write_bytes(pdf)
        for name, dataset in build_objects(document, pdf, options.kinds).items():
            (folder / "dicom").mkdir(exist_ok=True)
            dataset.save_as(folder / "dicom" / name, enforce_file_format=True)
    write_result(result, folder)
    (folder / FINGERPRINT).write_bytes(_fingerprint(folder, inputs))


def _fingerprint(folder: Path, inputs: str) -> bytes:
    """It covers the outputs too, so that one that was deleted or cut short is made again."""
    outputs = [(file.name, file.stat().st_size) for file in _files(folder, OUTPUTS)]
    return hashlib.sha256(ascii((inputs, outputs)).encode()).hexdigest().encode()


def _files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(folder.glob(pattern))]
