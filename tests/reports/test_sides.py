"""A hot spot in the patient's left hemisphere is on the left in every output."""

import re

import highdicom
import numpy as np
import pytest
import torch

from appliance.config import Kind
from appliance.demo.scanner import GRID, as_dicom, simulate
from appliance.reports import figures
from appliance.reports.document import Document
from appliance.reports.figures import Plane, Scale
from tests.support.reading import items, numbers, pdf_pages
from tests.support.reports import analysed, saved
from tests.support.rewriting import feet_first
from tests.support.series import write

# From the middle of the head, in RAS: the left is negative.
SPOT_MM = torch.tensor(GRID.centre_mm) + torch.tensor([-42.0, 0.0, 20.0])
HOT = Scale("grey", low=2.4, high=3.0)


@pytest.fixture(scope="module", params=[list, feet_first])
def result(request, tmp_path_factory):
    gain = 1 + 1.5 * (-(((GRID.points - SPOT_MM).norm(dim=-1) / 25) ** 2)).exp().numpy()
    return analysed(write(request.param(as_dicom(simulate(load=0.5) * gain)), tmp_path_factory.mktemp("spot")))


@pytest.fixture(scope="module")
def objects(result, tmp_path_factory):
    return saved(Document(result), tmp_path_factory.mktemp("objects"), frozenset(Kind))


def heat(tile):
    """For each side's letter, the light in that half of the picture."""
    return dict(zip(tile.sides, map(np.sum, np.array_split(np.asarray(tile.picture), 2, axis=1)), strict=True))


def test_in_the_slices(result):
    tiles = [figures.upright_tile(result, *cut, HOT) for cut in ((Plane.AXIAL, 28), (Plane.CORONAL, -16))]
    for tile in (*tiles, figures.comparison_tiles(result, HOT)[3]):
        assert heat(tile)["L"] > 20 * heat(tile)["R"]
    sagittal = [figures.upright_tile(result, Plane.SAGITTAL, x, HOT) for x in (-40, 40)]
    light = {tile.caption: np.sum(tile.picture) for tile in sagittal}
    assert light["left hemisphere"] > 20 * light["right hemisphere"]


def test_on_the_surface(result):
    tiles = figures.surface_tiles(result, Scale("grey", low=1.7, high=1.8))
    white = {tile.caption: (np.asarray(tile.picture) > 250).sum() for tile in tiles}
    assert white["L lateral"] > 20 * white["R lateral"]


def test_in_the_table_and_the_sr(objects):
    by_side = {}
    for group in items(objects["sr.dcm"], "Measurement Group"):
        if items(group, "Finding Site")[0].ConceptCodeSequence[0].CodeMeaning == "Parietal lobe":
            for laterality in items(group, "Laterality"):
                [by_side[laterality.ConceptCodeSequence[0].CodeMeaning]] = numbers(
                    group, "Regional SUVR over whole cerebellum"
                )
    assert by_side["Left"] > 1.05 * by_side["Right"]
    page = pdf_pages(objects["pdf.dcm"].EncapsulatedDocument)[0]
    assert re.findall(r"\b(?:Left|Right|Both)\b", page) == ["Left", "Right", "Both"]
    assert f"Lateral parietal {by_side['Left']:.2f} {by_side['Right']:.2f}" in page


def test_in_the_resliced_series(objects):
    volume = highdicom.get_volume_from_series([each for name, each in objects.items() if "resliced" in name])
    hottest = volume.map_indices_to_reference(np.argwhere(volume.array > 2.8)).mean(0)
    assert hottest * [-1, -1, 1] == pytest.approx(SPOT_MM.numpy(), abs=12)


def test_the_segmentation_lies_on_the_sources_voxels_with_each_region_in_its_place(result, objects):
    segmentation = highdicom.seg.Segmentation.from_dataset(objects["segmentation.dcm"])
    assert segmentation.FrameOfReferenceUID == result.source.header["FrameOfReferenceUID"]
    volume, centres = segmentation.get_volume(combine_segments=True), {}
    for segment in segmentation.SegmentSequence:
        points = volume.map_indices_to_reference(np.argwhere(volume.array == segment.SegmentNumber)) * [-1, -1, 1]
        assert (points - GRID.affine[:3, 3]) / 2 == pytest.approx(np.rint((points - GRID.affine[:3, 3]) / 2), abs=1e-3)
        centres[segment.SegmentLabel] = points.mean(0) - GRID.centre_mm
    assert all((centre[0] < 0) == label.endswith("left") for label, centre in centres.items())
    assert centres["Frontal, left"][1] > 20 > -30 > centres["Occipital, left"][1]
    assert centres["Cerebellar grey, left"][2] < -25
