"""A classic PET series, one slice a file, as time frames of one volume."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import pixel_array

from appliance.scan import Refused, Source, Withheld
from appliance.scp import headers
from appliance.scp.completeness import RESEND, flaw, stacks
from appliance.scp.headers import number, numbers, text, values
from appliance.scp.series import Frame, Frames, check_size, decay_factor
from appliance.scp.times import acquired_at, injected_at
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
    def _slices(self) -> list[Dataset]:
        slices = []
        for file in self._files:
            try:
                slices.append(dcmread(file, defer_size=4096))
            except OSError:
                raise
            except Exception as error:  # pydicom raises many kinds on damaged input.
                raise Withheld(f"A file of the series is damaged and cannot be read. {RESEND}") from error
        return sorted(slices, key=lambda each: (number(each, "InstanceNumber") or 0, each.SOPInstanceUID))

    @property
    def _first(self) -> Dataset:
        return self._slices[0]

    @property
    def _title(self) -> str:
        description = text(self._first, "SeriesDescription")
        return " ".join(filter(None, ["Series", text(self._first, "SeriesNumber"), description and f'"{description}"']))

    def source(self) -> Source:
        return headers.source_of(self._first, self._slices)

    def mentions(self) -> Mentions:
        return dicom_mentions(self._first)

    def check_quantitative(self) -> None:
        self._check_classic()
        if (modality := text(self._first, "Modality")) not in ("PT", ""):
            raise Refused(f"{self._title} has the modality {modality}, not PT. Send the PET series.")
        if "ATTN" not in values(self._first, "CorrectedImage"):
            state = "is not" if "CorrectedImage" in self._first else "does not say that it is"
            raise Refused(f"{self._title} {state} attenuation corrected. Send the corrected reconstruction.")
        for each in self._slices:
            if text(each, "LossyImageCompression") == "01" or each.file_meta.TransferSyntaxUID in LOSSY_SYNTAXES:
                raise Refused(f"{self._title} has been through lossy compression. Send the original images.")

    def frames(self) -> Frames:
        self._check_classic()
        depths = [headers.depth_mm(each) for each in self._slices]
        if reason := flaw(depths, headers.declared_count(self._first)):
            raise Withheld(reason)
        self._check_alike()
        moments = {id(each): acquired_at(each) for each in self._slices}
        known = [moment for moment in moments.values() if moment]
        zero = min(known) if len(known) == len(moments) else None
        starts = {key: (moment - zero) / MINUTE for key, moment in moments.items() if zero and moment}

        positions = [[self._slices[index] for index in stack] for stack in stacks([each or 0 for each in depths])]
        for stack in positions:
            if len(stack) > 1 and len({starts.get(id(each)) for each in stack}) < len(stack):
                raise Withheld(f"Slice positions come twice, and no acquisition time tells them apart. {RESEND}")
            stack.sort(key=lambda each: starts.get(id(each), 0))
        frames = [
            self._frame(slices, [starts.get(id(each)) for each in slices]) for slices in zip(*positions, strict=True)
        ]
        return Frames(frames, self._affine(positions), self._injected_min(zero))

    def _check_classic(self) -> None:
        if self._first.SOPClassUID != headers.CLASSIC_PET:
            raise Refused(f"{self._title} is a multi-frame PET object. Send it as classic PET, one slice an image.")

    def _check_alike(self) -> None:
        """A series that was edited or mixed up part-way must not be read as one."""
        drugs = [drug_of(each) for each in self._slices]
        for keywords, datasets in ((SHARED, self._slices), (SHARED_BY_DRUG, drugs)):
            for keyword in keywords:
                if len({text(each, keyword) for each in datasets}) > 1:
                    raise Withheld(f"The images of the series differ in {keyword}. {RESEND}")
        slopes = [number(each, "RescaleSlope") for each in self._slices]
        if None in slopes and any("RescaleSlope" in each for each in self._slices):
            raise Withheld(f"Some images have no usable rescale slope, so the slices' scales are unknown. {RESEND}")

    def _injected_min(self, zero: datetime | None) -> float | None:
        injected = zero and injected_at(self._first, zero)
        return (injected - zero) / MINUTE if zero and injected else None

    def _affine(self, positions: list[list[Dataset]]) -> np.ndarray:
        """PS3.3 C.7.6.2.1.1. The third axis runs through the slices' corners, which allows for a tilted gantry."""

        def gather(keyword: str, count: int) -> np.ndarray:
            found = [numbers(each, keyword, count) for stack in positions for each in stack]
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

    def _frame(self, slices: Sequence[Dataset], starts_min: list[float | None]) -> Frame:
        shape = (len(slices), *(int(number(self._first, keyword) or 0) for keyword in ("Rows", "Columns")))
        check_size(shape)
        durations = [max(number(each, "ActualFrameDuration") or 0, 0) / 60_000 for each in slices]
        gains = [1.0] * len(slices)
        starts = [start for start in starts_min if start is not None]
        if not starts:
            return Frame(None, None, partial(_decode, slices, shape, gains))
        # A volume from several bed positions is timed from the first one's start to the last one's end.
        span_min = max(np.add(starts, durations)) - min(starts)
        if self._needs_decay_correction and (max(starts) > 0 or len(slices) < len(self._slices)):
            half_life_s = number(drug_of(self._first), "RadionuclideHalfLife")
            if not half_life_s or half_life_s < 0:
                raise Withheld(f"{self._title} is not corrected for decay and has no half-life. Send a corrected one.")
            gains = [decay_factor(*timing, half_life_s) for timing in zip(starts, durations, strict=True)]
        return Frame(min(starts), span_min if all(durations) else None, partial(_decode, slices, shape, gains))

    @property
    def _needs_decay_correction(self) -> bool:
        stated = text(self._first, "DecayCorrection")
        return stated == "NONE" or (not stated and "DECY" not in values(self._first, "CorrectedImage"))


def _decode(slices: Sequence[Dataset], shape: tuple[int, ...], gains: list[float]) -> np.ndarray:
    voxels = np.empty(shape, dtype=np.float32)
    for plane, each, gain in zip(voxels, slices, gains, strict=True):
        slope = number(each, "RescaleSlope")
        try:
            np.multiply(pixel_array(each), np.float32(gain * (1.0 if slope is None else slope)), out=plane)
        except Exception as error:  # Each decoder has exceptions of its own.
            raise Withheld(f"The pixels of an image are damaged or missing. {RESEND}") from error
        if intercept := number(each, "RescaleIntercept"):
            plane += gain * intercept
        # Of a long dynamic series, only the frame in hand stays in memory.
        del each.PixelData
    return voxels.T
