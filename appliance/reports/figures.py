"""Slices of the normalized scan, with regions outlined on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from PIL import Image

from appliance.regions import CEREBELLAR_GREY, REPORTED
from appliance.result import Result

ZOOM = 4
CORTEX_COLOUR, CEREBELLUM_COLOUR = "#ffb000", CEREBELLAR_GREY.colour
# The global composite is the union of others, so it has no outline of its own.
OUTLINED = (*REPORTED[1:], CEREBELLAR_GREY)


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
class Overlay:
    """A scan and its coloured masks, on one RAS lattice."""

    image: np.ndarray
    affine: np.ndarray
    masks: Sequence[tuple[np.ndarray, str]]
    white: float
    """The value that is shown as white. Zero is black."""

    def picture(self, plane: Plane, position_mm: float) -> Image.Image:
        """As radiologists view it: the patient's right, or their face, is on the left."""
        index = round((position_mm - self.affine[plane, 3]) / self.affine[plane, plane])

        def enlarged(volume: np.ndarray) -> np.ndarray:
            flat = Image.fromarray(volume.take(index, axis=plane).T[::-1, ::-1].astype(np.float32))
            return np.asarray(flat.resize((flat.width * ZOOM, flat.height * ZOOM), Image.Resampling.BILINEAR))

        picture = Image.fromarray((255 * (enlarged(self.image) / self.white).clip(0, 1)).astype(np.uint8)).convert(
            "RGB"
        )
        for mask, colour in self.masks:
            inside = enlarged(mask) > 0.5
            core = np.logical_and.reduce([np.roll(inside, shift, axis) for shift in (-2, 2) for axis in (0, 1)])
            picture.paste(colour, mask=Image.fromarray(inside & ~core))
        return picture


def centiloid_overlay(result: Result) -> Overlay:
    arrays = result.arrays
    masks = [(arrays["centiloid_cortex"], CORTEX_COLOUR), (arrays["whole_cerebellum"], CEREBELLUM_COLOUR)]
    return Overlay(arrays["standard"], arrays["affine"], masks, _white(result))


def regions_overlay(result: Result) -> Overlay:
    arrays = result.arrays
    masks = [(np.isin(arrays["parcels"], region.both), region.colour) for region in OUTLINED]
    return Overlay(arrays["anatomical"], arrays["affine"], masks, _white(result))


def _white(result: Result) -> float:
    """The next half SUVR above nearly all of the brain."""
    return float(np.ceil(2 * np.percentile(result.arrays["anatomical"][result.arrays["parcels"] > 0], 99.5)) / 2)
