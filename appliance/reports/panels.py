"""The graphic parts of the PDF: the Centiloid scale, the regional table, rows of pictures and the plot over time."""

import math
from collections.abc import Sequence

from appliance.regions import REGIONS
from appliance.reports.document import Document
from appliance.reports.figures import Scale, Tile
from appliance.reports.follow_up import Visit
from appliance.reports.sheet import BOLD, INK, LEFT, MUTED, PANEL, REGULAR, RIGHT, RULE, WIDTH, Sheet
from appliance.result import Interval, Thresholds

SCALE_CL = (-25, 175)
# The donanemab trials stopped dosing below the first once, or below the second twice running.
TRIALS_CL = (11, 25)
ROW = 17
WHITE, BLACK = "#ffffff", "#000000"


def centiloid_scale(
    sheet: Sheet, x: float, y: float, width: float, centiloid: float, interval: Interval, thresholds: Thresholds
) -> None:
    """The three bands differ in shade and are named, so the scale also reads on a grey monitor."""
    (low, high), lower, upper = SCALE_CL, thresholds.negative_below_cl, thresholds.positive_above_cl

    def at(value: float) -> float:
        return x + width * (min(max(value, low), high) - low) / (high - low)

    bands = [
        (low, lower, "negative", "#d3dce8", INK),
        (lower, upper, "intermediate", "#9aabc2", INK),
        (upper, high, "positive", "#44597a", WHITE),
    ]
    for start, end, name, fill, ink in bands:
        sheet.box(at(start), y, at(end) - at(start), 15, fill)
        if (room := at(end) - at(start) - 2) > 40:
            sheet.text(at((start + end) / 2), y + 10.3, name, 8, colour=ink, anchor=0.5, width=room)
    ticks: list[float] = []
    for tick in (lower, upper, 0, 50, 100, 150):
        if all(abs(tick - other) >= 8 for other in ticks):
            ticks.append(tick)
            sheet.box(at(tick) - 0.3, y + 15, 0.6, 3, MUTED)
            sheet.text(at(tick), y + 27, f"{tick:g}", 8.5, colour=MUTED, anchor=0.5)
    marker = "◀" if centiloid < low else "▶" if centiloid > high else "▼"
    sheet.box(at(interval.low), y - 4, at(interval.high) - at(interval.low), 2, INK)
    sheet.text(at(centiloid), y - 4, marker, 14, anchor=0.5)


def regional_table(sheet: Sheet, y: float, document: Document) -> float:
    """Each side's bar starts at an SUVR of 1, where the region equals the reference."""
    rows, z_scores, reference = document.regions, document.result.z_scores, document.settings.reference
    scores = {row.region: row for row in z_scores.regions if row.reference == reference} if z_scores else {}
    values = [value for row in rows for value in (row.left, row.right)]
    low, high = math.floor(5 * min(*values, 0.8)) / 5, math.ceil(2 * max(*values, 2)) / 2
    columns, bar_width = (
        {"left": LEFT + 185, "right": LEFT + 335, "both": RIGHT - 30 * bool(scores)},
        70 if scores else 95,
    )

    def at(side: str, value: float) -> float:
        return columns[side] + (34 if scores else 6) + bar_width * (value - low) / (high - low)

    sheet.text(LEFT, y, f"Regional SUVR over {REGIONS[reference].label.lower()}", 11, font=BOLD)
    y += ROW
    for side, x in columns.items():
        sheet.text(x, y, side.capitalize(), font=BOLD, anchor=1)
        if scores:
            sheet.text(x + 30, y, "z", font=BOLD, colour=MUTED, anchor=1)
    for side in ("left", "right"):
        for tick in (1, high):
            sheet.text(at(side, tick), y, f"{tick:.1f}", 8, colour=MUTED, anchor=0.5 if tick == 1 else 1)
        sheet.box(at(side, 1) - 0.3, y + 4, 0.6, ROW * len(rows), MUTED)
    for row in rows:
        sheet.rule(y + 4)
        y += ROW
        font = BOLD if row.region == "global" else REGULAR
        sheet.text(LEFT, y - 1, REGIONS[row.region].label, font=font)
        for side, x in columns.items():
            sheet.text(x, y - 1, f"{getattr(row, side):.2f}", font=font, anchor=1)
            if scores:
                sheet.text(
                    x + 30, y - 1, f"{getattr(scores[row.region], side):+.1f}", 8.5, colour=MUTED, anchor=1, width=27
                )
            if side != "both":
                sheet.box(at(side, 1), y - 8, at(side, getattr(row, side)) - at(side, 1), 7, "#44597a")
    sheet.rule(y + 4)
    return y + ROW


def tile_row(sheet: Sheet, y: float, tiles: Sequence[Tile], on_white: bool = False) -> float:
    """Pictures side by side across the page, all at one scale. Returns the row's lower edge."""
    scale = WIDTH / sum(tile.picture.width for tile in tiles)
    height, (paper, ink) = (
        scale * max(tile.picture.height for tile in tiles) + 10,
        (WHITE, BLACK) if on_white else (BLACK, WHITE),
    )
    sheet.box(LEFT, y, WIDTH, height, paper)
    x: float = LEFT
    for tile in tiles:
        width, tall = tile.picture.width * scale, tile.picture.height * scale
        top = y + (height - 10 - tall) / 2
        sheet.picture(x, top, width, tall, tile.picture)
        for anchor, side in enumerate(tile.sides):
            sheet.text(x + 4 + anchor * (width - 8), y + 11, side, 8.5, font=BOLD, colour=ink, anchor=anchor)
        sheet.text(x + width / 2, y + height - 3, tile.caption, 8, colour=ink, anchor=0.5)
        for letter, across, down in tile.marks:
            sheet.box(x + across * width - 3.5, top + down * tall - 4, 7, 8, BLACK)
            sheet.text(x + across * width, top + down * tall + 2.6, letter, 7, font=BOLD, colour=WHITE, anchor=0.5)
        sheet.line([(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)], MUTED, 0.6)
        x += width
    return y + height


def colour_bar(sheet: Sheet, y: float, scale: Scale) -> None:
    """At the right margin, on the baseline `y`."""
    sheet.box(RIGHT - 130.5, y - 8.5, 111, 10, MUTED)
    sheet.picture(RIGHT - 130, y - 8, 110, 9, scale.bar())
    sheet.text(RIGHT - 135, y, f"SUVR over whole cerebellum: {scale.low:.1f}", 8.5, anchor=1)
    sheet.text(RIGHT, y, f"{scale.high:.1f}", 8.5, anchor=1)


def plot_over_time(sheet: Sheet, y: float, height: float, visits: Sequence[Visit]) -> float:
    """Each Centiloid with its interval. A value or a date is left out where it would run into a later one."""
    intervals = [visit.result.centiloid_interval for visit in visits if visit.result.centiloid_interval]
    low = 25 * math.floor(min(0, *(each.low for each in intervals)) / 25)
    high = 25 * math.ceil(max(45, *(each.high + 5 for each in intervals)) / 25)
    left, right, days = LEFT + 28, RIGHT - 34, (visits[-1].day - visits[0].day).days

    def level(centiloid: float) -> float:
        return y + height * (high - centiloid) / (high - low)

    sheet.box(left, y, right - left, height, PANEL)
    for tick in range(low, high + 1, 25):
        sheet.box(left, level(tick) - 0.25, right - left, 0.5, RULE)
        sheet.text(left - 5, level(tick) + 3, str(tick), 8.5, colour=MUTED, anchor=1)
    for mark in TRIALS_CL:
        sheet.line([(left, level(mark)), (right, level(mark))], INK, 0.8, dashed=True)
        sheet.text(right + 4, level(mark) + 3, f"{mark} CL", 8.5)
    xs = [left + 45 + (right - left - 90) * (visit.day - visits[0].day).days / days for visit in visits]
    sheet.line([(x, level(visit.centiloid)) for x, visit in zip(xs, visits, strict=True)], MUTED)
    labelled = math.inf
    for x, visit, interval in reversed(list(zip(xs, visits, intervals, strict=True))):
        sheet.box(x - 0.6, level(interval.high), 1.2, level(interval.low) - level(interval.high), INK)
        sheet.box(x - 3, level(visit.centiloid) - 3, 6, 6, INK)
        if labelled - x > 58:
            labelled = x
            sheet.text(x, y + height + 12, str(visit.day), 8.5, anchor=0.5)
            sheet.text(x, y + height + 24, f"{visit.centiloid:.1f} CL", font=BOLD, anchor=0.5)
    return y + height + 24
