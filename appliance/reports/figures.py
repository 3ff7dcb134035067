"""Pictures of a scan: slices with outlines, and views of the cortical surface."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from PIL import Image, ImageColor

from appliance.result import Result
from appliance.tracers import TRACERS

ZOOM = 3
PALETTES = {
    "grey": ("#000000", "#ffffff"),
    "inverted grey": ("#ffffff", "#000000"),
    "rainbow": ("#000000", "#5000a0", "#0040ff", "#00c8c8", "#00c800", "#ffff00", "#ff9600", "#ff0000"),
    # It grows steadily lighter, so it also reads on a grey monitor.
    "heat": ("#14103c", "#6a1a78", "#c83c50", "#f58c14", "#fae650", "#ffffff"),
}
PONS_AT = 0.9


class Plane(IntEnum):
    """The value is the axis that the plane cuts."""

    SAGITTAL = 0
    CORONAL = 1
    AXIAL = 2

    @property
    def sides(self) -> tuple[str, str]:
        """What is at the picture's left and right."""
        return ("A", "P") if self is Plane.SAGITTAL else ("R", "L")


@dataclass(frozen=True)
class Scale:
    """From SUVRs over the whole cerebellum to colours."""

    palette: str
    high: float
    low: float = 0.0

    def paint(self, values: np.ndarray) -> Image.Image:
        stops = np.array([ImageColor.getrgb(each) for each in PALETTES[self.palette]])
        table = [np.interp(range(256), np.linspace(0, 255, len(stops)), channel) for channel in stops.T]
        picture = Image.fromarray((255 * ((values - self.low) / (self.high - self.low)).clip(0, 1)).astype(np.uint8))
        picture.putpalette(np.stack(table, axis=1).round().astype(np.uint8).tobytes())
        return picture.convert("RGB")

    def bar(self) -> Image.Image:
        return self.paint(np.tile(np.linspace(self.low, self.high, 256), (8, 1)))


@dataclass(frozen=True)
class Outline:
    labels: Sequence[int]
    colour: str
    dotted: bool = False
    letter: str = ""


@dataclass(frozen=True)
class Tile:
    """A picture and the words that go on it. A mark is a letter with its place, as shares of the width and height."""

    picture: Image.Image
    sides: tuple[str, str]
    caption: str
    marks: Sequence[tuple[str, float, float]] = ()


def label_scale(result: Result) -> Scale:
    """The display that the tracer's label prescribes for the visual read."""
    palette = TRACERS[result.tracer or ""].display
    if palette == "rainbow":
        return Scale(palette, result.references["pons"] / result.references["whole_cerebellum"] / PONS_AT)
    return Scale(palette, brightest(result))


def brightest(result: Result) -> float:
    return float(np.percentile(result.arrays["upright"][result.arrays["upright_parcels"] > 0], 99.9))


def brightest_compared(result: Result) -> float:
    return float(np.percentile(result.arrays["comparison"], 99.9))


def upright_tile(
    result: Result, plane: Plane, position_mm: int, scale: Scale, labels: str = "", outlines: Sequence[Outline] = ()
) -> Tile:
    """A slice of the patient's own scan. `labels` names the array that the outlines are drawn from."""
    arrays = result.arrays
    index = round((position_mm - arrays["affine"][plane, 3]) / arrays["affine"][plane, plane])
    picture, marks = scale.paint(enlarged(arrays["upright"].take(index, axis=plane))), []
    for outline in outlines:
        inside = enlarged(np.isin(arrays[labels].take(index, axis=plane), outline.labels)) > 0.5
        core = np.logical_and.reduce([np.roll(inside, shift, axis) for shift in (-2, 2) for axis in (0, 1)])
        rows, columns = np.nonzero(inside & ~core)
        shown = (rows // 4 + columns // 4) % 2 == 0 if outline.dotted else slice(None)
        edge = np.zeros_like(inside)
        edge[rows[shown], columns[shown]] = True
        picture.paste(outline.colour, mask=Image.fromarray(edge))
        if outline.letter and len(places := np.argwhere(core[:, : core.shape[1] // 2])) > 20 * ZOOM**2:
            row, column = places[np.linalg.norm(places - places.mean(0), axis=1).argmin()] / core.shape
            marks.append((outline.letter, column, row))
    caption = f"{'xyz'[plane]} = {position_mm} mm"
    if plane is Plane.SAGITTAL:
        caption = "left hemisphere" if position_mm < 0 else "right hemisphere"
    return Tile(picture, plane.sides, caption, marks)


def comparison_tiles(result: Result, scale: Scale) -> list[Tile]:
    planes = np.moveaxis(result.arrays["comparison"], -1, 0)
    return [Tile(scale.paint(enlarged(plane)), Plane.AXIAL.sides, "") for plane in planes]


def surface_tiles(result: Result, scale: Scale) -> list[Tile]:
    """Lateral and medial views. As in the slices, the patient's right comes first."""
    tiles = []
    for side, view in ((1, 0), (1, 1), (0, 1), (0, 0)):
        values, depths = (result.arrays[name][side, view, :, 10:-6] for name in ("surfaces", "surface_depths"))
        cortex, brain = enlarged(np.isfinite(values)), enlarged(np.isfinite(depths))
        picture = Image.new("RGB", brain.shape[::-1])
        picture.paste("#707070", mask=Image.fromarray(brain > 0.5))
        filled = enlarged(np.nan_to_num(values)) / cortex.clip(min=0.01)
        picture.paste(scale.paint(filled), mask=Image.fromarray(cortex > 0.5))
        sides = Plane.SAGITTAL.sides
        # From the patient's right, the face is on the viewer's right.
        if side != view:
            picture, sides = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), (sides[1], sides[0])
        tiles.append(Tile(picture, sides, f"{'LR'[side]} {('lateral', 'medial')[view]}"))
    return tiles


def enlarged(plane: np.ndarray) -> np.ndarray:
    """A plane of a RAS lattice as radiologists view it: the patient's right, or their face, is on the left."""
    flat = Image.fromarray(plane.T[::-1, ::-1].astype(np.float32))
    return np.asarray(flat.resize((flat.width * ZOOM, flat.height * ZOOM), Image.Resampling.BILINEAR))
