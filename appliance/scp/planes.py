"""DICOM PET files as planes of pixels, each with a classic header, whether a file holds one plane or many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import iter_pixels, pixel_array

from appliance.scan import Withheld
from appliance.scp.completeness import RESEND
from appliance.scp.headers import CLASSIC_PET, number
from appliance.scp.multiframe import frame_headers


@dataclass(frozen=True, eq=False)
class Plane:
    header: Dataset
    instance: Dataset
    """As read from its file, but for the pixels."""
    index: int = 0


def read_instance(file: Path) -> Dataset:
    try:
        instance = dcmread(file, defer_size=4096)
        if instance.file_meta.TransferSyntaxUID.is_deflated:
            # pydicom keeps the whole inflated file in memory, to read deferred elements from.
            instance = dcmread(file, stop_before_pixels=True)
            instance.buffer, instance.filename = None, str(file)
    except FileNotFoundError, PermissionError:
        raise
    except Exception as error:  # pydicom raises many kinds on damaged input.
        raise Withheld(f"A file of the series is damaged and cannot be read. {RESEND}") from error
    return instance


def planes_of(instance: Dataset) -> list[Plane]:
    if instance.SOPClassUID == CLASSIC_PET:
        return [Plane(instance, instance)]
    return [Plane(header, instance, index) for index, header in enumerate(frame_headers(instance))]


def decode(planes: Sequence[Plane], shape: tuple[int, ...], gains: Sequence[float]) -> np.ndarray:
    """The planes as one volume ``[i, j, k]``, each rescaled and then multiplied by its gain."""
    voxels = np.empty(shape, dtype=np.float32)
    order = sorted(range(len(planes)), key=lambda k: (id(planes[k].instance), planes[k].index))
    for _, group in groupby(order, key=lambda k: id(planes[k].instance)):
        places = list(group)
        try:
            for k, pixels in zip(places, _stored([planes[k] for k in places]), strict=True):
                slope = number(planes[k].header, "RescaleSlope")
                np.multiply(pixels, np.float32(gains[k] * (1.0 if slope is None else slope)), out=voxels[k])
                if intercept := number(planes[k].header, "RescaleIntercept"):
                    voxels[k] += gains[k] * intercept
        except Exception as error:  # Each decoder has exceptions of its own.
            raise Withheld(f"The pixels of an image are damaged or missing. {RESEND}") from error
    return voxels.T


def _stored(planes: Sequence[Plane]) -> Iterator[np.ndarray]:
    """The stored values of some planes of one instance. None stay in memory, since a dynamic series is large."""
    instance, indices = planes[0].instance, [plane.index for plane in planes]
    if instance.file_meta.TransferSyntaxUID.is_deflated:
        yield from iter_pixels(dcmread(instance.filename), indices=indices)
    elif instance.SOPClassUID == CLASSIC_PET:
        yield pixel_array(instance)
        del instance.PixelData
    else:
        yield from iter_pixels(instance.filename, indices=indices)
