"""Draws the simulated reports in the README and the reader's guide: `python -m benchmarks.samples`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pypdfium2
from PIL import Image, ImageOps

from appliance.demo.scanner import as_dicom, scan_with_truth
from appliance.reports.document import Document
from appliance.reports.follow_up import Visit
from appliance.reports.pdf import render_pdf
from appliance.result import Result
from appliance.training.uptake import typical_uptake
from tests.support.data import ROOT
from tests.support.reports import STATED, analysed
from tests.support.series import change, write


def result_of(load: float, day: str = "20260302", one_sided: float = 0, first_slice: int = 0, **header: str) -> Result:
    uptake = typical_uptake(load, seed=1)
    volume, _ = scan_with_truth(replace(uptake, levels=uptake.levels | {"cortex": 1.05}, one_sided=one_sided))
    slices = as_dicom(volume)[first_slice:]
    times = {"AcquisitionTime": "095000", "RadiopharmaceuticalStartTime": "090000"}
    with tempfile.TemporaryDirectory() as folder:
        return analysed(
            write(change(slices, StudyDate=day, NumberOfSlices=len(slices), **STATED | times | header), Path(folder))
        )


def pages(result: Result, *priors: Result) -> list[Image.Image]:
    pdf = pypdfium2.PdfDocument(render_pdf(Document(result, priors=tuple(map(Visit.of, priors)))))
    return [ImageOps.expand(page.render(scale=1.1).to_pil(), 2, "grey") for page in pdf]


def save(name: str, pictures: list[Image.Image]) -> None:
    row = Image.new("RGB", (sum(each.width for each in pictures), pictures[0].height))
    for index, picture in enumerate(pictures):
        row.paste(picture, (index * picture.width, 0))
    row.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(ROOT / f"docs/images/{name}.png", optimize=True)


def main() -> None:
    save("report", pages(result_of(1.8)))
    save("follow-up", pages(result_of(0.4), result_of(2.2, "20240913"), result_of(1.1, "20250606"))[::3])
    others = [
        result_of(0.1),
        result_of(0.85, one_sided=-1),
        result_of(1.8, AcquisitionTime="102500"),
        result_of(1.8, first_slice=28),
    ]
    save("outcomes", [pages(each)[0] for each in others])


if __name__ == "__main__":
    main()
