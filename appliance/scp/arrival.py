"""What reception needs to know of one DICOM file. No pixel is decoded for it."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO

from pydicom import Dataset, dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_preamble

from appliance.scan import Refused, Source, Withheld
from appliance.scp import headers, limits, multiframe

UNDEFINED_LENGTH = 0xFFFFFFFF
# Up to here, a copy of the pixels costs less than deferring them.
SMALL_BYTES = 1 << 20


class Unreadable(Exception):
    """The instance cannot be filed, so its sender must keep it."""


@dataclass(frozen=True)
class Arrival:
    source: Source
    depth_mm: float | None
    declared: int | None
    multiframe: bool
    corrected: bool
    whole: bool


def digest_of(file: bytes) -> str:
    """Of the dataset alone, which stays the same whoever passes it on. Raises Unreadable."""
    with _reading():
        _read_meta(stream := BytesIO(file))
    return hashlib.sha256(memoryview(file)[stream.tell() :]).hexdigest()


def parse(file: bytes) -> Arrival | None:
    """None for DICOM that is not a PET image. Raises Unreadable, or TooLarge."""
    with _reading():
        arrival = _parse(file)
    if arrival:
        [reference] = arrival.source.instances
        if not (reference.sop_instance_uid and reference.series_uid and arrival.source.header.get("StudyInstanceUID")):
            raise Unreadable("The study, series or instance UID is missing")
    return arrival


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except Exception as error:  # pydicom raises many kinds on damaged input.
        raise Unreadable("The header cannot be parsed") from error


def _read_meta(stream: BytesIO) -> Dataset:
    read_preamble(stream, force=False)
    return read_dataset(stream, is_implicit_VR=False, is_little_endian=True, stop_when=lambda tag, *_: tag.group != 2)


def _parse(file: bytes) -> Arrival | None:
    stream, end = BytesIO(file), len(file)
    syntax = headers.text(_read_meta(stream), "TransferSyntaxUID")
    if syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian) and end < SMALL_BYTES:
        # For one slice, dcmread would spend as long again on the meta information and its own wrapping.
        instance = read_dataset(stream, syntax == uid.ImplicitVRLittleEndian, is_little_endian=True)
    elif syntax:
        end = _inflated_size(stream) if syntax == uid.DeflatedExplicitVRLittleEndian else end
        instance = dcmread(BytesIO(file), defer_size=4096)
    else:
        raise ValueError("There is no transfer syntax.")
    if not headers.is_pet_image(instance):
        return None
    limits.check_header(instance)
    classic = headers.text(instance, "SOPClassUID") == headers.CLASSIC_PET
    header = instance if classic else multiframe.shared_header(instance)
    try:
        declared = headers.declared_planes(instance) if classic else multiframe.declared_instances(instance)
    except Withheld:
        declared = None
    return Arrival(
        source=headers.source_of(header, [instance]),
        depth_mm=headers.depth_mm(instance),
        declared=declared,
        multiframe=not classic,
        corrected=headers.is_corrected(header),
        whole=_is_whole(instance, end),
    )


def _inflated_size(stream: BytesIO) -> int:
    """pydicom inflates a dataset all at once, so its size is checked first."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while chunk := stream.read(1 << 14):
        size += len(inflater.decompress(chunk))
        limits.check("bytes in an instance", size, limits.MAX_INSTANCE_BYTES)
    return size


def _is_whole(instance: Dataset, end: int) -> bool:
    """pydicom leaves out compressed pixel data whose end it cannot find."""
    pixels = instance.get_item("PixelData", keep_deferred=True)
    if not isinstance(pixels, RawDataElement):
        return False
    return pixels.length == UNDEFINED_LENGTH or pixels.value_tell + pixels.length <= end
