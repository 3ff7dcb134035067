"""Enhanced and Legacy Converted Enhanced PET, with each frame's header as classic PET would have it."""

import math
import re
from collections.abc import Iterable

from pydicom import Dataset
from pydicom.tag import BaseTag, Tag

from appliance.scan import Withheld
from appliance.scp.headers import declared_planes, number, text, values

# PS3.3 C.7.6.16. A converted object keeps its classic attributes in the first two.
MACROS = (
    *("UnassignedSharedConvertedAttributesSequence", "UnassignedPerFrameConvertedAttributesSequence"),
    *("PixelMeasuresSequence", "PlanePositionSequence", "PlaneOrientationSequence", "FrameContentSequence"),
    *("PixelValueTransformationSequence", "RealWorldValueMappingSequence", "PETReconstructionSequence"),
)
BULK = {Tag(each) for each in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "PixelData")}
CORRECTIONS = {"AttenuationCorrected": "ATTN", "DecayCorrected": "DECY"}


def shared_header(instance: Dataset) -> Dataset:
    """What holds for all the frames."""
    header = Dataset()
    _copy(instance, instance.keys() - BULK, header)
    for groups in instance.get("SharedFunctionalGroupsSequence") or []:
        _flatten(groups, header)
    if any(keyword in header for keyword in CORRECTIONS):
        header.CorrectedImage = [term for keyword, term in CORRECTIONS.items() if text(header, keyword) == "YES"]
    return header


def frame_headers(instance: Dataset) -> list[Dataset]:
    shared, per_frame = shared_header(instance), instance.get("PerFrameFunctionalGroupsSequence") or []
    if not per_frame or len(per_frame) != number(instance, "NumberOfFrames"):
        raise Withheld("A multi-frame image does not describe each of its frames. Send the scanner's original.")
    frames = []
    for groups in per_frame:
        frame = Dataset(dict(shared.items()))
        _flatten(groups, frame)
        _time_as_classic(frame)
        frames.append(frame)
    # Some scanners leave the rescale at identity, and scale each frame by its real-world mapping.
    if all(number(each, "RescaleSlope") in (1, None) and "RealWorldValueSlope" in each for each in frames):
        for each in frames:
            each.add_new("RescaleSlope", "FD", each.RealWorldValueSlope)
            each.add_new("RescaleIntercept", "FD", each.get("RealWorldValueIntercept"))
    return frames


def declared_instances(instance: Dataset) -> int | None:
    """How many instances this one's series has, if that can be told."""
    if "ConcatenationUID" in instance:
        return int(number(instance, "InConcatenationTotalNumber") or 0) or None
    header, frames = shared_header(instance), number(instance, "NumberOfFrames") or 1
    if planes := declared_planes(header):
        return math.ceil(planes / frames)
    if "DYNAMIC" not in values(header, "ImageType"):
        return 1
    # A dynamic series may come as one instance for each time frame, and then none of them has the count.
    positions = [text(each, "ImagePositionPatient") for each in frame_headers(instance)]
    return 1 if len(set(positions)) < len(positions) else None


def _flatten(groups: Dataset, header: Dataset) -> None:
    for macro in MACROS:
        for item in (groups.get(macro) or [])[:1]:
            _copy(item, item.keys(), header)


def _copy(source: Dataset, tags: Iterable[BaseTag], target: Dataset) -> None:
    """Elements stay unparsed, so that a malformed one does harm only if it is needed."""
    for tag in tags:
        if not tag.is_private:
            target[tag] = source.get_item(tag)


def _time_as_classic(frame: Dataset) -> None:
    stamp = text(frame, "FrameAcquisitionDateTime") or text(frame, "AcquisitionDateTime")
    moment = re.fullmatch(r"(\d{8})(\d{4}[\d.]*)([+-]\d{4})?", stamp)
    if moment and not text(frame, "AcquisitionTime"):
        frame.add_new("AcquisitionDate", "DA", moment[1])
        frame.add_new("AcquisitionTime", "TM", moment[2])
        if moment[3]:
            frame.add_new("TimezoneOffsetFromUTC", "SH", moment[3])
    if not number(frame, "ActualFrameDuration"):
        frame.add_new("ActualFrameDuration", "FD", number(frame, "FrameAcquisitionDuration"))
