"""How large an input may be. Each limit is above a total-body scanner's dynamic series of the head."""

import math

from pydicom import Dataset

from appliance.scan import Refused
from appliance.scp.headers import declared_planes, number

MAX_INSTANCE_BYTES = 2 << 30
MAX_MATRIX = 1024
MAX_VOXELS = 512 * 512 * 1024
MAX_FRAMES = 500
MAX_IMAGES = 200_000


class TooLarge(Refused):
    def __init__(self, what: str, found: int, limit: int) -> None:
        super().__init__(f"{found:,} {what} is past the limit of {limit:,}. Send only the late frames of the head.")


def check(what: str, found: float | None, limit: int) -> None:
    if found and found > limit:
        raise TooLarge(what, int(found), limit)


def check_header(header: Dataset) -> None:
    """What one DICOM instance says of itself and of its series."""
    rows, columns = number(header, "Rows") or 0, number(header, "Columns") or 0
    check("pixels on a side", max(rows, columns), MAX_MATRIX)
    check("voxels in a volume", rows * columns * (number(header, "NumberOfSlices") or 1), MAX_VOXELS)
    check("images in a series", declared_planes(header) or number(header, "NumberOfFrames"), MAX_IMAGES)


def check_volume(shape: tuple[int, ...], frames: int) -> None:
    check("voxels in a volume", math.prod(shape), MAX_VOXELS)
    check("time frames", frames, MAX_FRAMES)
