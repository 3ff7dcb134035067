"""The graphic parts of the PDF: the Centiloid scale, the regional table and rows of slices."""

from collections.abc import Sequence

from PIL import Image

from appliance.regions import REGIONS
from appliance.reports.figures import Overlay, Plane
from appliance.reports.sheet import BOLD, INK, LEFT, MUTED, REGULAR, RIGHT, WIDTH, Sheet
from appliance.result import NEGATIVE_BELOW_CL, POSITIVE_ABOVE_CL, Interval, RegionalSuvr

SCALE_CL = (-25, 175)
ROW = 15.5


def centiloid_scale(sheet: Sheet, x: float, y: float, width: float, centiloid: float, interval: Interval) -> None:
    """The three bands differ in shade and are named, so the scale also reads on a grey monitor."""
    low, high = SCALE_CL

    def at(value: float) -> float:
        return x + width * (min(max(value, low), high) - low) / (high - low)

    bands = [
        (low, NEGATIVE_BELOW_CL, "negative", "#d3dce8", INK),
        (NEGATIVE_BELOW_CL, POSITIVE_ABOVE_CL, "intermediate", "#9aabc2", INK),
        (POSITIVE_ABOVE_CL, high, "positive", "#44597a", "#ffffff"),
    ]
    for start, end, name, fill, ink in bands:
        sheet.box(at(start), y, at(end) - at(start), 15, fill)
        sheet.text(at((start + end) / 2), y + 10.3, name, 8, colour=ink, anchor=0.5, width=at(end) - at(start) - 2)
    for tick in (0, NEGATIVE_BELOW_CL, POSITIVE_ABOVE_CL, 50, 100, 150):
        sheet.box(at(tick) - 0.3, y + 15, 0.6, 3, MUTED)
        sheet.text(at(tick), y + 27, str(tick), 8, colour=MUTED, anchor=0.5)
    marker = "◀" if centiloid < low else "▶" if centiloid > high else "▼"
    sheet.box(at(interval.low), y - 4, at(interval.high) - at(interval.low), 2, INK)
    sheet.text(at(centiloid), y - 4, marker, 14, anchor=0.5)


def regional_table(sheet: Sheet, y: float, rows: Sequence[RegionalSuvr]) -> float:
    columns = {"left": RIGHT - 150, "right": RIGHT - 80, "both": RIGHT - 10}
    reference = REGIONS[rows[0].reference].label.lower()
    sheet.text(LEFT, y, f"Regional SUVR over {reference}", 11, font=BOLD)
    for side, x in columns.items():
        sheet.text(x, y, side.capitalize(), font=BOLD, anchor=1)
    for row in rows:
        sheet.rule(y + 4)
        y += ROW
        font = BOLD if row.region == "global" else REGULAR
        sheet.text(LEFT, y, REGIONS[row.region].label, font=font)
        for side, x in columns.items():
            sheet.text(x, y, f"{getattr(row, side):.2f}", font=font, anchor=1)
    sheet.rule(y + 4)
    return y + ROW


def slice_row(sheet: Sheet, y: float, overlay: Overlay, cuts: Sequence[tuple[Plane, int]]) -> float:
    """Slices side by side across the page, all at one scale. Returns the row's lower edge."""
    pictures = [overlay.picture(plane, position_mm) for plane, position_mm in cuts]
    scale = WIDTH / sum(picture.width for picture in pictures)
    height = scale * max(picture.height for picture in pictures) + 10
    sheet.box(LEFT, y, WIDTH, height, "#000000")
    x: float = LEFT
    for (plane, position_mm), picture in zip(cuts, pictures, strict=True):
        width = picture.width * scale
        sheet.picture(x, y + (height - 10 - picture.height * scale) / 2, width, picture.height * scale, picture)
        for anchor, side in enumerate(plane.sides):
            sheet.text(x + 5 + anchor * (width - 10), y + 11, side, 8, font=BOLD, colour="#ffffff", anchor=anchor)
        position = f"{'xyz'[plane]} = {position_mm} mm"
        if plane is Plane.SAGITTAL:
            position += " (left)" if position_mm < 0 else " (right)"
        sheet.text(x + width / 2, y + height - 3, position, 7, colour="#ffffff", anchor=0.5)
        if x > LEFT:
            sheet.box(x - 0.4, y, 0.8, height, MUTED)
        x += width
    return y + height


def legend(sheet: Sheet, y: float, overlay: Overlay, entries: Sequence[tuple[str, str]]) -> float:
    """The outlines' colours, two to a line, and the grey scale."""
    for index, (label, colour) in enumerate(entries):
        x, line = LEFT + index % 2 * 160, y + index // 2 * 13
        sheet.box(x, line - 7, 12, 7, colour)
        sheet.text(x + 17, line, label, 8.5, width=140)
    sheet.box(RIGHT - 130.5, y - 7.5, 111, 8, MUTED)
    sheet.picture(RIGHT - 130, y - 7, 110, 7, Image.linear_gradient("L").rotate(90).resize((256, 4)))
    sheet.text(RIGHT - 135, y, "0", 8.5, anchor=1)
    sheet.text(RIGHT, y, f"{overlay.white:.1f}", 8.5, anchor=1)
    sheet.text(RIGHT - 75, y + 11, "Uptake over whole cerebellum", 8, colour=MUTED, anchor=0.5)
    return y + 13 * max(2, (len(entries) + 1) // 2)
