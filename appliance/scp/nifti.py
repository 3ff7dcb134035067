"""A 3-D or 4-D NIfTI image, with its PET-BIDS sidecar if it has one."""

import re
import zlib
from functools import cached_property, partial
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_pascal

from appliance.scan import Refused, Withheld
from appliance.scp import limits
from appliance.scp.series import Frame, Frames
from appliance.scp.tracer import Mentions, named_in
from appliance.tracers import Substance

SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
UNREADABLE = (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError)
MM_PER_UNIT = {1: 1000.0, 3: 0.001}


class Sidecar(BaseModel):
    """The fields that matter here. Times are seconds after the sidecar's TimeZero."""

    model_config = ConfigDict(alias_generator=to_pascal, allow_inf_nan=False)

    tracer_name: str = ""
    injection_start: float | None = None
    frame_times_start: list[float] = []
    frame_duration: list[float] = []
    image_decay_corrected: bool = True
    attenuation_correction: str = ""


def sidecar_of(path: Path) -> Path:
    return Path(SUFFIX.sub(".json", str(path)))


class NiftiSeries:
    def __init__(self, image: Path | SpatialImage) -> None:
        self._given = image
        name = str(image) if isinstance(image, Path) else image.get_filename() or ""
        self._sidecar_path = sidecar_of(Path(name))
        self.describes_itself = bool(SUFFIX.search(name)) and self._sidecar_path.is_file()

    @cached_property
    def _sidecar(self) -> Sidecar:
        if not self.describes_itself:
            return Sidecar()
        try:
            return Sidecar.model_validate_json(self._sidecar_path.read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            fault = error.errors()[0]
            place = "".join(f"{part}: " for part in fault["loc"][:1])
            raise Refused(f"The sidecar {self._sidecar_path.name} cannot be used. {place}{fault['msg']}.") from error

    def source(self) -> None:
        return None

    def mentions(self) -> Mentions:
        name = self._sidecar.tracer_name.strip()
        blank = name.lower() in ("", "n/a", "unknown", "other")
        return Mentions(set() if blank else named_in(name) or {Substance(name, "", ())})

    def check_quantitative(self) -> None:
        if self._sidecar.attenuation_correction.lower() in ("none", "no", "nac"):
            raise Refused("The sidecar says that the image is not attenuation corrected. Use the corrected one.")

    def frames(self, injected: object) -> Frames:
        try:
            image = nib.load(self._given, keep_file_open=True) if isinstance(self._given, Path) else self._given
        except UNREADABLE as error:
            raise Refused(f"The file cannot be read as NIfTI: {error}") from error
        assert isinstance(image, SpatialImage)
        if image.ndim not in (3, 4) or min(image.shape[:3]) < 2 or image.get_data_dtype().kind not in "iuf":
            raise Refused(f"The image holds {image.shape} of {image.get_data_dtype()}, which is not a PET volume.")
        count, sidecar = (*image.shape, 1)[3], self._sidecar
        limits.check_volume(image.shape[:3], count)

        if len(sidecar.frame_times_start) == len(sidecar.frame_duration) == count:
            times = sorted(zip(sidecar.frame_times_start, sidecar.frame_duration, range(count), strict=True))
            frames = [Frame(start / 60, length / 60, partial(_read, image, index)) for start, length, index in times]
        elif count == 1 and not sidecar.frame_times_start:
            frames = [Frame(None, None, partial(_read, image, 0))]
        else:
            raise Refused(
                f"The image has {count} time frame(s). It needs a PET-BIDS sidecar with as many "
                "FrameTimesStart and FrameDuration values."
            )
        if count > 1 and not sidecar.image_decay_corrected:
            raise Refused("The sidecar says that the frames are not corrected for decay. Use corrected ones.")
        injected_s = sidecar.injection_start
        return Frames(frames, _affine_mm(image), None if injected_s is None else injected_s / 60)


def _affine_mm(image: SpatialImage) -> np.ndarray:
    header, affine = image.header, image.affine
    oriented = affine is not None and np.isfinite(affine).all() and np.linalg.det(affine) != 0
    if not oriented or (isinstance(header, nib.Nifti1Header) and not (header["sform_code"] or header["qform_code"])):
        raise Refused("The image has no orientation, so left and right are unknown. Convert it from DICOM again.")
    scale = MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0) if isinstance(header, nib.Nifti1Header) else 1.0
    return np.diag([scale, scale, scale, 1.0]) @ affine


def _read(image: SpatialImage, index: int) -> np.ndarray:
    try:
        voxels = np.array(
            image.dataobj[..., index] if image.ndim == 4 else image.dataobj[...], dtype=np.float32, order="F"
        )
    except UNREADABLE as error:
        raise Withheld("The NIfTI file is damaged or cut short. Copy it again.") from error
    # SPM marks what lay outside the field of view as not a number.
    return np.nan_to_num(voxels, copy=False, posinf=0, neginf=0)
