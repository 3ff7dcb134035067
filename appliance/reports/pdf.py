"""The PDF: two pages for a scan with numbers, and one for a scan without."""

import re
from datetime import datetime

from appliance.reports import figures, panels, wording
from appliance.reports.figures import Plane
from appliance.reports.sheet import BOLD, INK, LEFT, MUTED, PAGE_HEIGHT, PANEL, RIGHT, WIDTH, Sheet, can_draw
from appliance.result import NEGATIVE_BELOW_CL, POSITIVE_ABOVE_CL, Result
from appliance.version import PRODUCT

TITLE = "Amyloid PET quantification"
INSET = 14


def render_pdf(result: Result, supersedes: bool = False, input_name: str = "") -> bytes:
    """`input_name` names a scan that has no DICOM header."""
    sheet = Sheet(TITLE, PRODUCT)
    pages = [_result_page, _regions_page] if result.suvr else [_notice_page]
    for number, page in enumerate(pages, start=1):
        y = _heading(sheet, result, input_name)
        page(sheet, y, result, wording.notes(result, supersedes))
        _footer(sheet, result, f"Page {number} of {len(pages)}")
        sheet.end_page()
    return sheet.finish()


def _heading(sheet: Sheet, result: Result, input_name: str) -> float:
    sheet.text(LEFT, 50, TITLE, 16, font=BOLD)
    if result.source and result.source.simulated:
        sheet.box(RIGHT - 232, 35, 232, 20, INK)
        sheet.text(RIGHT - 116, 48.5, wording.SIMULATED, font=BOLD, colour="#ffffff", anchor=0.5, width=222)
    sheet.rule(62)
    header = result.source.header if result.source else {}

    def joined(*parts: str | None) -> str:
        return ", ".join(filter(None, parts))

    who = [
        ("Patient", _name(header.get("PatientName", ""))),
        ("ID", header.get("PatientID")),
        ("Born, sex", joined(_date(header.get("PatientBirthDate", "")), header.get("PatientSex"))),
        ("Accession", header.get("AccessionNumber")),
    ]
    what = [
        ("Study", _date(header.get("StudyDate", ""))),
        ("Series", joined(header.get("SeriesNumber"), header.get("SeriesDescription")) or input_name),
        ("Tracer", wording.tracer(result)),
        ("Uptake", wording.uptake(result)),
    ]
    for x, indent, rows in ((LEFT, 54, who), (LEFT + WIDTH / 2 + 20, 42, what)):
        for index, (label, value) in enumerate(rows):
            y = 78 + 14 * index
            sheet.text(x, y, label, 8.5, colour=MUTED)
            sheet.text(x + indent, y, value or "–", width=(WIDTH / 2 + 10 if rows is who else RIGHT - x) - indent)
    return 132


def _name(name: str) -> str:
    """The first form of a DICOM person name that the font can show."""
    forms = [form for form in name.split("=") if form.strip("^ ")]
    for form in filter(can_draw, forms):
        family, *others = form.split("^")
        return ", ".join(filter(None, [family, " ".join(others).strip()]))
    return "(in another script: go by the ID)" if forms else ""


def _date(value: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", value)


def _footer(sheet: Sheet, result: Result, page: str) -> None:
    y = PAGE_HEIGHT - 50
    sheet.rule(y)
    sheet.text(LEFT, y + 13, wording.DISCLAIMER, 8.5)
    model = f", model {result.model_version}" if result.model_version else ""
    made = f"{PRODUCT} {result.software_version}{model}. Made {datetime.now():%Y-%m-%d %H:%M}. Unverified."
    sheet.text(LEFT, y + 25, made, 8, colour=MUTED)
    sheet.text(RIGHT, y + 25, page, 8, colour=MUTED, anchor=1)


def _notice_page(sheet: Sheet, y: float, result: Result, notes: list[str]) -> None:
    sheet.box(LEFT, y, WIDTH, 46, PANEL)
    sheet.text(LEFT + INSET, y + 30, wording.headline(result), 20, font=BOLD)
    y = sheet.paragraph(LEFT, y + 74, result.reason or "", 13)
    sheet.paragraph(
        LEFT, y + 10, " ".join([*notes, "This notice says nothing about the patient's amyloid status."]), colour=MUTED
    )


def _result_page(sheet: Sheet, y: float, result: Result, notes: list[str]) -> None:
    x, width = LEFT + INSET, WIDTH - 2 * INSET
    sheet.box(LEFT, y, WIDTH, 122, PANEL)
    suvr = f"Standard SUVR {result.suvr:.3f}, over the whole cerebellum"
    if result.centiloid is None or result.centiloid_interval is None:
        sheet.text(x, y + 28, wording.headline(result), 17, font=BOLD)
        sheet.text(x, y + 46, suvr)
        sheet.paragraph(x, y + 70, result.reason or "", 10.5, width=width)
    else:
        sheet.text(x, y + 48, f"{result.centiloid:.1f} CL", 34, font=BOLD, width=175)
        sheet.text(x + 190, y + 26, wording.headline(result), 14, font=BOLD, width=width - 190)
        sheet.text(x + 190, y + 42, wording.interval(result) or "", width=width - 190)
        sheet.text(x + 190, y + 56, suvr)
        panels.centiloid_scale(sheet, x, y + 82, width, result.centiloid, result.centiloid_interval)

    y += 137
    for note in notes:
        y = sheet.paragraph(LEFT, y, note, 9)
    y = panels.regional_table(sheet, y + 9, result.regions)
    note = "Cerebellar grey gives higher SUVRs than the whole cerebellum: cut-offs for that one do not apply here."
    sheet.text(LEFT, y, note, 8, colour=MUTED)

    sheet.text(LEFT, y + 25, "Check the alignment: the Centiloid masks on this scan", 11, font=BOLD)
    overlay = figures.centiloid_overlay(result)
    y = panels.slice_row(sheet, y + 33, overlay, [(Plane.AXIAL, z) for z in (-34, -8, 10, 26, 42)])
    cuts = [(Plane.SAGITTAL, -6), *((Plane.CORONAL, each) for each in (-58, -16, 30)), (Plane.SAGITTAL, 6)]
    y = panels.slice_row(sheet, y, overlay, cuts)
    entries = [("Standard cortex", figures.CORTEX_COLOUR), ("Whole cerebellum", figures.CEREBELLUM_COLOUR)]
    panels.legend(sheet, y + 15, overlay, entries)


def _regions_page(sheet: Sheet, y: float, result: Result, notes: list[str]) -> None:
    sheet.text(LEFT, y + 14, "The regions on this scan", 11, font=BOLD)
    overlay = figures.regions_overlay(result)
    y = panels.slice_row(sheet, y + 22, overlay, [(Plane.AXIAL, z) for z in (-34, -20, -6, 8)])
    y = panels.slice_row(sheet, y, overlay, [(Plane.AXIAL, z) for z in (20, 32, 42, 54)])
    cuts = [(Plane.SAGITTAL, -6), (Plane.CORONAL, -58), (Plane.CORONAL, -16), (Plane.SAGITTAL, 6)]
    y = panels.slice_row(sheet, y, overlay, cuts)
    y = panels.legend(sheet, y + 15, overlay, [(region.label, region.colour) for region in figures.OUTLINED])

    sheet.text(LEFT, y + 12, "Method", 11, font=BOLD)
    method = [
        "Neural networks bring the PET into MNI space without an MRI. They learned from simulated scans, and have "
        "had no clinical validation. The pictures show the scan after that step, and are not for a visual read. "
        "The global cortex is the frontal, cingulate, precuneus, lateral parietal and lateral temporal cortex.",
    ]
    if equation := wording.equation(result):
        method.append(
            f"The standard SUVR uses the masks of Klunk 2015. {equation}. Below {NEGATIVE_BELOW_CL} CL is the negative "
            f"range and above {POSITIVE_ABOVE_CL} CL the positive (Collij 2024). The interval joins the published "
            "uncertainty of one measurement, this software's error on a few real scans, and this scan's alignment."
        )
    y += 27
    for paragraph in method:
        y = sheet.paragraph(LEFT, y, paragraph, 8.5, colour=MUTED) + 4
