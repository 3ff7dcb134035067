"""`process`: many inputs to a folder for each series, and one table."""

import csv
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import nibabel as nib

from appliance.children import describe
from appliance.config import DEFAULT_KINDS, Kind, Report
from appliance.inference.analysis import Site, analyse
from appliance.inference.model import Model
from appliance.result import Result
from appliance.scan import Cause, Given, Refused, Withheld
from appliance.scp.files import Found, find_series
from appliance.scp.intake import read_scan
from appliance.scp.nifti import SUFFIX

FROM_RESULT = ("outcome", "reason", "tracer", "suvr", "centiloid", "amyloid_status")
COLUMNS = ("input", *FROM_RESULT, "resnet_suvr", "resnet_status", "series_uid", "folder")
OUTPUTS = ("result.json", "report.pdf", "normalized.nii.gz", "dicom/*.dcm")


@dataclass(frozen=True)
class Options:
    given: Given
    reports: bool = True
    settings: Report = field(default_factory=Report)
    kinds: frozenset[Kind] = DEFAULT_KINDS


def process(inputs: Sequence[Path], out: Path, model: Model, options: Options) -> Iterator[tuple[Path, Result]]:
    """Analyse every series, and yield each once its folder and its row of `results.csv` are written."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / "results.csv").open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        table.writeheader()
        for found, result, folder in analyse_all(inputs, model, options):
            if folder:
                _write(result, found, out / folder, options)
            row = {"input": str(found.place), "series_uid": found.series_uid, "folder": folder}
            row |= result.model_dump(mode="json", include=set(FROM_RESULT))
            table.writerow({column: _as_text(value) for column, value in row.items()})
            file.flush()
            yield found.place, result


def analyse_all(inputs: Sequence[Path], model: Model, options: Options) -> Iterator[tuple[Found, Result, str]]:
    """Each series once, with its folder's name. An input that has no series has a result, and no folder."""
    site, done = Site.of(options.settings), set()
    for path in inputs:
        try:
            series = find_series(path)
        except Refused as objection:
            yield Found(path), Result(**objection.verdict), ""
            continue
        for found in series:
            if (name := _folder_name(found)) in done:
                continue
            done.add(name)
            try:
                result = analyse(read_scan(found.open(), options.given), model, site, options.reports)
            except Exception as error:  # One bad scan must not end a cohort.
                result = Result(**Withheld(f"The analysis failed: {describe(error)}.", Cause.NODE_FAILURE).verdict)
            yield found, result, name


def _folder_name(found: Found) -> str:
    """The input's name, and a digest that keeps inputs of the same name apart."""
    place = found.place.absolute()
    stem = re.sub(r"[^\w.-]+", "_", SUFFIX.sub("", place.name))[:48].lstrip(".-")
    return f"{stem}-{hashlib.sha256(os.fsencode(f'{place.resolve()} {found.series_uid}')).hexdigest()[:10]}"


def _write(result: Result, found: Found, folder: Path, options: Options) -> None:
    folder.mkdir(exist_ok=True)
    # An earlier run's report must not outlive its result.
    for pattern in OUTPUTS:
        for stale in folder.glob(pattern):
            stale.unlink()
    if result.arrays:
        image = nib.Nifti1Image(result.arrays["standard"], result.arrays["affine"])
        image.set_sform(image.affine, code="mni")
        image.header.set_xyzt_units("mm")
        nib.save(image, folder / "normalized.nii.gz")
    if options.reports:
        # Imported here, since the drawing libraries take longer to load than a scan takes to analyse.
        from appliance.reports.document import Document
        from appliance.reports.objects import build_objects
        from appliance.reports.pdf import render_pdf

        document = Document(result, options.settings, input_name=found.place.name)
        pdf = render_pdf(document)
        (folder / "report.pdf").write_bytes(pdf)
        for name, dataset in build_objects(document, pdf, options.kinds).items():
            (folder / "dicom").mkdir(exist_ok=True)
            dataset.save_as(folder / "dicom" / name, enforce_file_format=True)
    (folder / "result.json").write_text(result.model_dump_json(indent=2), encoding="utf-8")


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
