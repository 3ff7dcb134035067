"""A DICOM PET series, as time frames of one volume."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from appliance.scan import Cause, Refused, Source, Withheld
from appliance.scp import headers, limits
from appliance.scp.completeness import RESEND, flaw, shortfall, stacks
from appliance.scp.headers import number, numbers, text, values
from appliance.scp.multiframe import shared_header
from appliance.scp.planes import Plane, decode, planes_of, read_instance
from appliance.scp.series import Frame, Frames, decay_factor
from appliance.scp.times import acquired_at, dated, injected_at
from appliance.scp.tracer import Mentions, dicom_mentions, drug_of

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MINUTE = timedelta(minutes=1)
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
SHARED = (
    *("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "FrameOfReferenceUID"),
    *("Rows", "Columns", "Units", "CorrectedImage", "DecayCorrection"),
)
SHARED_BY_DRUG = ("Radiopharmaceutical", "RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime")


class DicomSeries:
    describes_itself = True

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files

    @cached_property
    def _instances(self) -> list[Dataset]:
        limits.check("images in a series", len(self._files), limits.MAX_IMAGES)
        instances = map(read_instance, self._files)
        return sorted(instances, key=lambda each: (number(each, "InstanceNumber") or 0, each.SOPInstanceUID))

    @cached_property
    def _planes(self) -> list[Plane]:
        limits.check_header(self._instances[0])
        return [plane for instance in self._instances for plane in planes_of(instance)]

    @cached_property
    def _first(self) -> Dataset:
        first = self._instances[0]
        return first if first.SOPClassUID == headers.CLASSIC_PET else shared_header(first)

    @property
    def _title(self) -> str:
        description = text(self._first, "SeriesDescription")
        return " ".join(filter(None, ["Series", text(self._first, "SeriesNumber"), description and f'"{description}"']))

    def source(self) -> Source:
        return headers.source_of(self._first, self._instances)

    def mentions(self) -> Mentions:
        return dicom_mentions(self._first)

    def check_quantitative(self) -> None:
        if (modality := text(self._first, "Modality")) not in ("PT", ""):
            raise Refused(f"{self._title} has the modality {modality}, not PT. Send the PET series.")
        if not headers.is_corrected(self._first):
            state = "is not" if "CorrectedImage" in self._first else "does not say that it is"
            raise Refused(
                f"{self._title} {state} attenuation corrected. Send the corrected reconstruction.", Cause.UNCORRECTED
            )
        for each in self._instances:
            if text(each, "LossyImageCompression") == "01" or each.file_meta.TransferSyntaxUID in LOSSY_SYNTAXES:
                raise Refused(f"{self._title} has been through lossy compression. Send the original images.")

    def frames(self, injected: datetime | time | None) -> Frames:
        planes = self._planes
        parts = int(number(self._first, "InConcatenationTotalNumber") or 0)
        depths = [headers.depth_mm(each.header) for each in planes]
        if reason := shortfall(len(self._instances), parts) or flaw(depths, headers.declared_planes(self._first)):
            raise Withheld(reason, Cause.INCOMPLETE)
        self._check_alike()
        moments = {each: moment for each in planes if (moment := acquired_at(each.header))}
        zero = min(moments.values()) if len(moments) == len(planes) else None
        starts = {each: (moment - zero) / MINUTE for each, moment in moments.items() if zero}

        positions = [[planes[index] for index in stack] for stack in stacks([each or 0 for each in depths])]
        shape = (len(positions), *(int(number(self._first, keyword) or 0) for keyword in ("Rows", "Columns")))
        limits.check_volume(shape, len(positions[0]))
        for stack in positions:
            if len(stack) > 1 and len({starts.get(each) for each in stack}) < len(stack):
                raise Withheld(f"Slice positions come twice, and no acquisition time tells them apart. {RESEND}")
            stack.sort(key=lambda each: starts.get(each, 0))
        frames = [self._frame(each, shape, starts) for each in zip(*positions, strict=True)]
        moment = zero and (dated(injected, zero) if injected else injected_at(planes[0].header, zero))
        return Frames(frames, self._affine(positions), (moment - zero) / MINUTE if zero and moment else None)

    def _check_alike(self) -> None:
        """A series that was edited or mixed up part-way must not be read as one."""
        slices = [each.header for each in self._planes]
        for keywords, datasets in ((SHARED, slices), (SHARED_BY_DRUG, list(map(drug_of, slices)))):
            for keyword in keywords:
                if len({text(each, keyword) for each in datasets}) > 1:
                    raise Withheld(f"The images of the series differ in {keyword}. {RESEND}")
        slopes = [number(each, "RescaleSlope") for each in slices]
        if None in slopes and any("RescaleSlope" in each for each in slices):
            raise Withheld(f"Some images have no usable rescale slope, so the slices' scales are unknown. {RESEND}")

    def _affine(self, positions: list[list[Plane]]) -> np.ndarray:
        """PS3.3 C.7.6.2.1.1. The third axis runs through the slices' corners, which allows for a tilted gantry."""

        def gather(keyword: str, count: int) -> np.ndarray:
            found = [numbers(each.header, keyword, count) for stack in positions for each in stack]
            if any(each is None for each in found):
                raise Withheld(f"Some images have no usable {keyword}. Send the scanner's original reconstruction.")
            return np.array(found)

        cosines, spacings = gather("ImageOrientationPatient", 6), gather("PixelSpacing", 2)
        corners = gather("ImagePositionPatient", 3).reshape(len(positions), -1, 3)
        axes = cosines[0].reshape(2, 3)
        step = (corners[-1, 0] - corners[0, 0]) / (len(corners) - 1)
        stray_mm = np.abs(corners - corners[0, 0] - np.arange(len(corners))[:, None, None] * step).max()
        if (
            max(np.ptp(cosines, axis=0).max(), np.ptp(spacings, axis=0).max()) > 1e-3
            or not np.allclose(axes @ axes.T, np.eye(2), atol=0.01)
            or spacings.min() <= 0
            or stray_mm > np.linalg.norm(step) / 3
        ):
            raise Withheld("The slices do not form one regular stack. Send the scanner's original reconstruction.")
        affine = np.eye(4)
        affine[:3] = np.column_stack([axes[0] * spacings[0, 1], axes[1] * spacings[0, 0], step, corners[0, 0]])
        return LPS_TO_RAS @ affine

    def _frame(self, planes: Sequence[Plane], shape: tuple[int, ...], starts_min: dict[Plane, float]) -> Frame:
        durations = [max(number(each.header, "ActualFrameDuration") or 0, 0) / 60_000 for each in planes]
        gains = [1.0] * len(planes)
        if not starts_min:
            return Frame(None, None, partial(decode, planes, shape, gains))
        starts = [starts_min[each] for each in planes]
        # A volume from several bed positions is timed from the first one's start to the last one's end.
        span_min = max(np.add(starts, durations)) - min(starts)
        if self._needs_decay_correction and (max(starts) > 0 or len(planes) < len(self._planes)):
            half_life_s = number(drug_of(self._first), "RadionuclideHalfLife")
            if not half_life_s or half_life_s < 0:
                raise Withheld(f"{self._title} is not corrected for decay and has no half-life. Send a corrected one.")
            gains = [decay_factor(*timing, half_life_s) for timing in zip(starts, durations, strict=True)]
        return Frame(min(starts), span_min if all(durations) else None, partial(decode, planes, shape, gains))

    @property
    def _needs_decay_correction(self) -> bool:
        stated = text(self._first, "DecayCorrection")
        return stated == "NONE" or (not stated and "DECY" not in values(self._first, "CorrectedImage"))
