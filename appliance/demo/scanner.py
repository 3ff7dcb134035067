"""A scanner that simulates a florbetapir scan of the packaged template, and sends it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pynetdicom import AE

from appliance.inference.geometry import Grid, Volume
from appliance.inference.template import MNI_GRID, load_template
from appliance.scp.headers import CLASSIC_PET
from appliance.tcp import PROMPTLY
from appliance.tracers import TRACERS
from appliance.training.heads import template_head
from appliance.training.simulator import Scanner, Spread, acquire, draw_placement
from appliance.training.uptake import Uptake, paint, typical_uptake

GRID = Grid((128, 128, 90), 2.0, (0.0, 30.0, -200.0))
ON_THE_COUCH = Spread(degrees=(8, 3, 4), shift_mm=4, size=0.92, size_spread=0.01, warp_mm=2.5)
TRACER = TRACERS["florbetapir"]
TYPICAL = typical_uptake(0.9, seed=1)


def simulate(load: float = TYPICAL.load, seed: int = TYPICAL.seed) -> np.ndarray:
    """Activity on GRID, over that of cerebellar grey. `load` is what amyloid adds to the cortex."""
    return scan_with_truth(typical_uptake(load, seed))[0]


def scan_with_truth(uptake: Uptake) -> tuple[np.ndarray, float]:
    """A scan of the template, and its standard SUVR under the true warp."""
    head, masks = template_head(), load_template()
    placement = draw_placement(GRID, ON_THE_COUCH, np.random.default_rng(uptake.seed))
    volume = acquire(head, paint(head, uptake), placement, Scanner(seed=uptake.seed))
    in_mni = Volume(volume, GRID.affine).sample(placement.from_mni(MNI_GRID.points))[0]
    return volume[0].numpy(), float(in_mni[masks.centiloid_cortex].mean() / in_mni[masks.whole_cerebellum].mean())


def as_dicom(volume: np.ndarray) -> list[Dataset]:
    """One instance for each axial slice of a volume on GRID."""
    started = datetime.now().replace(microsecond=0)
    shared = {
        "SOPClassUID": CLASSIC_PET,
        **{f"{level}UID": generate_uid(None) for level in ("StudyInstance", "SeriesInstance", "FrameOfReference")},
        **{f"{level}Date": f"{started:%Y%m%d}" for level in ("Study", "Series", "Acquisition")},
        **{f"{level}Time": f"{started:%H%M%S}" for level in ("Study", "Series", "Acquisition")},
        "SyntheticData": "YES",
        "PatientName": "Simulated^Scan",
        "PatientID": "DEMO",
        "PatientBirthDate": "19500101",
        "Modality": "PT",
        "SeriesNumber": 1,
        "SeriesDescription": "Simulated brain PET",
        "SeriesType": ["STATIC", "IMAGE"],
        "Units": "BQML",
        "CorrectedImage": ["ATTN", "SCAT", "DECY"],
        "DecayCorrection": "START",
        "ActualFrameDuration": 60_000 * (TRACER.window_min[1] - TRACER.window_min[0]),
        "NumberOfSlices": GRID.shape[2],
        "PixelSpacing": [GRID.spacing_mm] * 2,
        "SliceThickness": GRID.spacing_mm,
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "RescaleIntercept": 0,
    }
    slices = []
    for index, plane in enumerate(5000 * volume[::-1, ::-1].T):
        dataset, drug = Dataset(), Dataset()
        for keyword, value in shared.items():
            setattr(dataset, keyword, value)
        drug.Radiopharmaceutical = TRACER.label
        drug.RadionuclideHalfLife = TRACER.isotope.value
        drug.RadiopharmaceuticalStartTime = f"{started - timedelta(minutes=TRACER.window_min[0]):%H%M%S}"
        dataset.RadiopharmaceuticalInformationSequence = [drug]
        dataset.InstanceNumber = index + 1
        x, y, z = GRID.points[-1, -1, index].tolist()
        dataset.ImagePositionPatient = [-x, -y, z]
        dataset.RescaleSlope = f"{max(plane.max(), 1) / 32_000:.6g}"
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.set_pixel_data(np.rint(plane / dataset.RescaleSlope).astype(np.int16), "MONOCHROME2", 16)
        slices.append(dataset)
    return slices


def send(slices: Iterable[Dataset], calling: str, called: str, port: int) -> None:
    """C-STORE PET slices to a node on loopback. Raises ConnectionError unless it takes them all."""
    entity = AE(calling)
    entity.add_requested_context(CLASSIC_PET, ExplicitVRLittleEndian)
    association = entity.associate("127.0.0.1", port, ae_title=called, evt_handlers=PROMPTLY)
    try:
        if not (
            association.is_established and all(association.send_c_store(each).get("Status") == 0 for each in slices)
        ):
            raise ConnectionError("The node did not take the series.")
    finally:
        association.release()
