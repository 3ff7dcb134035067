"""The body of each page, from the baseline `y` down."""

from appliance.regions import OUTLINED
from appliance.reports import figures, panels, wording
from appliance.reports.document import Document
from appliance.reports.figures import Outline, Plane, Scale
from appliance.reports.findings import Finding, findings
from appliance.reports.sheet import BOLD, LEFT, MUTED, PANEL, REGULAR, WIDTH, Sheet
from appliance.scan import Cause

INSET = 14
SMALL = 8.5
WARNINGS = (Finding.FOCAL, Finding.READERS_DISAGREE, Finding.NEAR_THRESHOLD)
MASKS = (Outline([1], "#ffe97a"), Outline([2], "#9beaff", dotted=True))
REGIONS = tuple(Outline(region.both, region.colour, letter=str(number)) for number, region in enumerate(OUTLINED, 1))
# The same for every scan, so that a negative one looks cold.
SURFACE_SCALE = Scale("heat", high=2.5, low=0.5)


def notice(sheet: Sheet, y: float, document: Document) -> None:
    result = document.result
    sheet.box(LEFT, y, WIDTH, 46, PANEL)
    sheet.text(LEFT + INSET, y + 30, wording.headline(result), 20, font=BOLD)
    y = sheet.paragraph(LEFT, y + 74, result.reason or "", 13)
    notes = [sentence for _, sentence in findings(document)]
    if result.cause is not Cause.WITHDRAWN:
        notes.append("This notice says nothing about the patient's amyloid status.")
    sheet.paragraph(LEFT, y + 10, " ".join(notes), colour=MUTED)


def summary(sheet: Sheet, y: float, document: Document) -> None:
    result = document.result
    y = _headline(sheet, y, document) + 17
    for finding, sentence in findings(document):
        sheet.text(LEFT, y, "▲" if finding in WARNINGS else "•")
        y = sheet.paragraph(
            LEFT + INSET, y, sentence, font=BOLD if finding is Finding.FOCAL else REGULAR, width=WIDTH - INSET
        )

    if change := document.change:
        sheet.text(LEFT, y + 10, f"Change: {wording.change(change)}", 13, font=BOLD)
        y = sheet.paragraph(LEFT, y + 26, wording.noise(change))
    elif result.centiloid is not None and document.priors is not None:
        known = result.source and result.source.patient and result.source.day
        why = (
            "this node has no earlier Centiloid of this patient"
            if known
            else "the header lacks an ID, a birth date or a date"
        )
        y = sheet.paragraph(LEFT, y + 4, f"No comparison: {why}.", colour=MUTED)
    if dictation := wording.dictation(document):
        sheet.text(LEFT, y + 11, "For the dictation", 11, font=BOLD)
        y = sheet.paragraph(LEFT, y + 26, dictation)

    y = panels.regional_table(sheet, y + 13, document)
    note = "Cut-offs that were published for other regions or references do not apply to these SUVRs."
    if scores := result.z_scores:
        note += f' z is in SDs from the negative scans of {scores.people} people in the database "{scores.database}".'
    sheet.paragraph(LEFT, y, note, SMALL, colour=MUTED)


def _headline(sheet: Sheet, y: float, document: Document) -> float:
    result, x, width = document.result, LEFT + INSET, WIDTH - 2 * INSET
    sheet.box(LEFT, y, WIDTH, 132, PANEL)
    suvr = f"Standard SUVR {result.suvr:.3f}, in the Centiloid masks"
    if result.centiloid is None or result.centiloid_interval is None:
        sheet.text(x, y + 28, wording.headline(result), 17, font=BOLD)
        sheet.text(x, y + 46, suvr)
        sheet.paragraph(x, y + 70, result.reason or "", 10.5, width=width)
    else:
        sheet.text(x, y + 46, f"{result.centiloid:.1f} CL", 34, font=BOLD, width=175)
        sheet.text(x + 190, y + 25, wording.headline(result), 14, font=BOLD, width=width - 190)
        sheet.text(x + 190, y + 41, wording.interval(result) or "", 11)
        sheet.text(x + 190, y + 55, suvr, colour=MUTED)
        panels.centiloid_scale(sheet, x, y + 80, width, result.centiloid, result.centiloid_interval, result.thresholds)
        sheet.text(
            x,
            y + 123,
            f"{wording.bands(result)}. The range describes the number, and is no diagnosis.",
            SMALL,
            colour=MUTED,
            width=width,
        )
    return y + 132


def images(sheet: Sheet, y: float, document: Document) -> None:
    result, scale = document.result, figures.label_scale(document.result)
    sheet.text(LEFT, y, "Axial slices in the AC-PC plane", 11, font=BOLD)
    panels.colour_bar(sheet, y, scale)
    y += 8
    for heights in ((-40, -32, -24, -16, -8), (-2, 4, 10, 16, 22), (28, 34, 42, 50, 58)):
        tiles = [figures.upright_tile(result, Plane.AXIAL, z, scale) for z in heights]
        y = panels.tile_row(sheet, y, tiles, on_white=scale.palette == "inverted grey")
    top = "with the pons at 90%" if scale.palette == "rainbow" else "up to the brightest part of the brain"
    note = f"The scan is turned but not deformed, and shown in {scale.palette}, {top}. Read the original series."
    sheet.text(LEFT, y + 12, note, SMALL, colour=MUTED)

    sheet.text(LEFT, y + 38, "Cortical surface", 11, font=BOLD)
    panels.colour_bar(sheet, y + 38, SURFACE_SCALE)
    y = panels.tile_row(sheet, y + 46, figures.surface_tiles(result, SURFACE_SCALE))
    note = "The outer 6 mm of cortex, on the template's shape. White matter spills into it. Flat grey is not cortex."
    sheet.text(LEFT, y + 12, note, SMALL, colour=MUTED)


def check(sheet: Sheet, y: float, document: Document) -> None:
    # Dimmed, so that the outlines are the lightest thing on a grey monitor too.
    result, scale = document.result, Scale("grey", 1.4 * figures.brightest(document.result))

    def row(y: float, cuts: list[tuple[Plane, int]], labels: str, outlines: tuple[Outline, ...]) -> float:
        return panels.tile_row(sheet, y, [figures.upright_tile(result, *cut, scale, labels, outlines) for cut in cuts])

    sheet.text(LEFT, y, "Check the alignment", 11, font=BOLD)
    panels.colour_bar(sheet, y, scale)
    y = row(y + 8, [(Plane.AXIAL, z) for z in (-30, -4, 16, 34)], "upright_masks", MASKS)
    cuts = [(Plane.SAGITTAL, 6), *((Plane.CORONAL, each) for each in (-54, -16, 24)), (Plane.SAGITTAL, -6)]
    y = row(y, cuts, "upright_masks", MASKS)
    note = (
        "The Centiloid masks on the patient's own scan. The solid outline should follow the cortex, and the dotted one "
        "should lie on the cerebellum. If they do not, do not use the numbers."
    )
    y = sheet.paragraph(LEFT, y + 13, note)

    sheet.text(LEFT, y + 10, "The regions", 11, font=BOLD)
    y = row(y + 18, [(Plane.AXIAL, z) for z in (-30, -16, 2, 22, 42)], "upright_parcels", REGIONS)
    for index, (region, outline) in enumerate(zip(OUTLINED, REGIONS, strict=True)):
        x, line = LEFT + index % 3 * WIDTH / 3, y + 14 + index // 3 * 12
        sheet.box(x, line - 7, 12, 7, region.colour)
        sheet.text(x + 17, line, f"{outline.letter}  {region.label}", SMALL)
    _method(sheet, y + 60, document)


def _method(sheet: Sheet, y: float, document: Document) -> None:
    sheet.text(LEFT, y, "Method", 11, font=BOLD)
    text = (
        "Neural networks bring the PET into MNI space without an MRI. They learned from simulated scans, and have had "
        "no clinical validation. The global cortex is regions 1 to 4 and the anterior cingulate. The standard SUVR is "
        "the cortical mask of Klunk 2015 over its whole cerebellum."
    )
    if equation := wording.equation(document.result):
        text += (
            f" {equation}. The interval joins the published uncertainty of one measurement (Collij 2024), this "
            "software's error on a few real scans, and this scan's alignment."
        )
    if (result := document.result).resnet_suvr is not None:
        verdict = f", and calls the scan {result.resnet_status}" if result.resnet_status else ""
        text += (
            f" A second network (after Reith 2020) estimates ADNI's summary SUVR from three slices as "
            f"{result.resnet_suvr:.2f}{verdict}. It changes no other number."
        )
    sheet.paragraph(LEFT, y + 14, text, SMALL, colour=MUTED)


def follow_up(sheet: Sheet, y: float, document: Document) -> None:
    visits, change = document.visits, document.change
    assert change is not None
    sheet.text(LEFT, y, f"Centiloid over time: {wording.change(change)}", 11, font=BOLD)
    y = panels.plot_over_time(sheet, y + 12, 150, visits)
    note = (
        "Bars are 95% intervals. The dashed lines are the 11 and 25 CL of the donanemab trials. The negative and "
        f"positive ranges were not made for treated patients. {wording.TREATMENT}"
    )
    y = sheet.paragraph(LEFT, y + 18, wording.noise(change))
    y = sheet.paragraph(LEFT, y + 2, note, SMALL, colour=MUTED) + 10

    pair = visits[-2:]
    scale = Scale("grey", max(figures.brightest_compared(visit.result) for visit in pair))
    sheet.text(LEFT, y, "Both in MNI space, on one scale", 11, font=BOLD)
    panels.colour_bar(sheet, y, scale)
    for name, visit in zip(("The last scan", "This scan"), pair, strict=True):
        about = f"{visit.day}, {visit.centiloid:.1f} CL, {wording.tracer(visit.result)}, {wording.uptake(visit.result)}"
        sheet.text(LEFT, y + 16, f"{name}: {about}")
        y = panels.tile_row(sheet, y + 21, figures.comparison_tiles(visit.result, scale))
