"""The PDF: which pages a result gets, and what is at the head and foot of each."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from pathlib import Path

from PIL import Image

from appliance.config import SetupError
from appliance.reports import pages, wording
from appliance.reports.document import Document
from appliance.reports.sheet import BOLD, INK, LEFT, MUTED, RIGHT, WIDTH, Sheet, can_draw
from appliance.result import Result
from appliance.version import PRODUCT

TITLE = "Amyloid PET quantification"
LOGO_WIDTH, LOGO_HEIGHT = 110, 34


def render_pdf(document: Document) -> bytes:
    result, sheet = document.result, Sheet(TITLE, PRODUCT, document.settings.paper)
    bodies: list[Callable[[Sheet, float, Document], None]] = [pages.summary if result.suvr else pages.notice]
    bodies += [pages.images, pages.check] if "upright" in result.arrays else []
    bodies += [pages.follow_up] if document.visits else []
    for number, body in enumerate(bodies, start=1):
        sheet.start_page()
        _letterhead(sheet, document)
        body(sheet, _identity(sheet, document, in_full=number == 1), document)
        _footer(sheet, result, f"Page {number} of {len(bodies)}")
        sheet.end_page()
    return sheet.finish()


@cache
def load_logo(path: Path) -> Image.Image:
    """On white, and no finer than a printer needs."""
    try:
        with Image.open(path) as opened:
            logo = opened.convert("RGBA")
    except OSError as error:
        raise SetupError(f"report.logo: cannot use {path}: {error}. Name a PNG or JPEG file.") from error
    logo.thumbnail((4 * LOGO_WIDTH, 4 * LOGO_HEIGHT))
    return Image.alpha_composite(Image.new("RGBA", logo.size, "white"), logo).convert("RGB")


def _letterhead(sheet: Sheet, document: Document) -> None:
    settings, source = document.settings, document.result.source
    sheet.text(LEFT, 36, settings.institution, colour=MUTED, width=WIDTH - LOGO_WIDTH - 10)
    sheet.text(LEFT, 55, TITLE, 16, font=BOLD)
    if settings.logo:
        logo = load_logo(settings.logo)
        scale = min(LOGO_WIDTH / logo.width, LOGO_HEIGHT / logo.height)
        sheet.picture(
            RIGHT - scale * logo.width, 58 - scale * logo.height, scale * logo.width, scale * logo.height, logo
        )
    if source and source.simulated:
        sheet.box(LEFT + 254, 42, 142, 16, INK)
        sheet.text(LEFT + 325, 53.3, "SIMULATED: not a patient", font=BOLD, colour="#ffffff", anchor=0.5, width=136)
    sheet.rule(62)


def _identity(sheet: Sheet, document: Document, in_full: bool) -> float:
    """Whose scan it is, and which. Returns where the body begins."""
    result = document.result
    header = result.source.header if result.source else {}

    def joined(*parts: str | None) -> str:
        return ", ".join(filter(None, parts))

    series = joined(header.get("SeriesNumber"), header.get("SeriesDescription")) or document.input_name
    rows = [
        (("Patient", _name(header.get("PatientName", ""))), ("Study", _date(header.get("StudyDate", "")))),
        (("ID", header.get("PatientID")), ("Series", series)),
        (
            ("Born, sex", joined(_date(header.get("PatientBirthDate", "")), header.get("PatientSex"))),
            ("Tracer", wording.tracer(result)),
        ),
        (("Accession", header.get("AccessionNumber")), ("Uptake", wording.uptake(result))),
    ]
    middle = LEFT + WIDTH / 2 + 20
    for index, ((label, value), (other_label, other)) in enumerate(rows if in_full else rows[:2]):
        y = 78 + 14 * index
        sheet.text(LEFT, y, label, 8.5, colour=MUTED)
        sheet.text(LEFT + 54, y, value or "–", width=middle - LEFT - 64)
        sheet.text(middle, y, other_label, 8.5, colour=MUTED)
        sheet.text(middle + 42, y, other or "–", width=RIGHT - middle - 42)
    return 132 if in_full else 118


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
    y = sheet.height - 50
    sheet.rule(y)
    sheet.text(LEFT, y + 13, wording.DISCLAIMER, 8.5)
    model = f", model {result.model_version}" if result.model_version else ""
    made = f"{PRODUCT} {result.software_version}{model}. Made {datetime.now():%Y-%m-%d %H:%M}. Unverified."
    sheet.text(LEFT, y + 25, made, 8, colour=MUTED)
    sheet.text(RIGHT, y + 25, page, 8, colour=MUTED, anchor=1)
