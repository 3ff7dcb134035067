import numpy as np
import pytest

from appliance.scp.arrival import parse
from appliance.scp.files import find_one
from appliance.scp.intake import read_scan
from tests.support.rewriting import enhanced, item, legacy_converted, rewrite
from tests.support.series import VOXELS, change, dynamic, encode, pet, scan_of

FRAMES = [(0, 10, 100), (50, 2, 6), (52, 8, 1)]


def sloped():
    slices = pet()
    for index, dataset in enumerate(slices):
        dataset.RescaleSlope = index + 0.5
    return [slices[index] for index in (3, 0, 5, 1, 4, 2)]


def assert_same(one, other):
    assert (one.outcome, one.tracer, one.timing) == (other.outcome, other.tracer, other.timing), one.reason
    assert one.outcome == "reported"
    assert all(np.allclose(one.arrays[name], other.arrays[name]) for name in ("voxels", "affine"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("convert", [enhanced, legacy_converted])
@pytest.mark.parametrize("make", [sloped, lambda: dynamic(FRAMES)])
def test_a_multi_frame_object_gives_the_classic_series_scan(convert, make, tmp_path):
    [instance] = convert(make())
    scan = scan_of([instance], tmp_path / "one")
    assert_same(scan, scan_of(make(), tmp_path / "many"))
    assert [each.sop_instance_uid for each in scan.source.instances] == [instance.SOPInstanceUID]
    arrival = parse(encode(instance))
    assert (arrival.declared, arrival.corrected, arrival.whole) == (1, True, True)


@pytest.mark.parametrize(
    "command", ["dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls", "J2K"]
)
def test_every_lossless_transfer_syntax_is_bit_exact(command, tmp_path):
    voxels = np.random.default_rng(0).integers(-300, 32_000, (3, 64, 64), dtype=np.int16)
    folder = rewrite(enhanced(pet(voxels)[::-1]), tmp_path, command)
    assert np.array_equal(read_scan(find_one(folder)).arrays["voxels"], voxels.T)
    file = next(folder.iterdir()).read_bytes()
    assert parse(file).whole


def test_a_dynamic_series_may_have_an_instance_for_each_time_frame(tmp_path):
    slices = dynamic(FRAMES)
    instances = [each for start in (0, 6, 12) for each in enhanced(slices[start : start + 6])]
    assert_same(scan_of(instances, tmp_path / "three"), scan_of(slices, tmp_path / "many"))
    assert parse(encode(instances[0])).declared is None


def test_part_of_a_concatenation_gives_no_image(tmp_path):
    slices, shared = pet(), {"ConcatenationUID": "2.25.9", "InConcatenationTotalNumber": 2}
    parts = enhanced(slices[:4], **shared) + enhanced(slices[4:], **shared)
    assert parse(encode(parts[0])).declared == 2
    assert "1 of its 2" in scan_of(parts[:1], tmp_path / "part").reason
    assert np.array_equal(scan_of(parts, tmp_path / "all").arrays["voxels"], VOXELS.T)


def test_the_real_world_mapping_scales_frames_that_have_no_rescale(tmp_path):
    [instance] = enhanced(pet())
    for index, groups in enumerate(instance.PerFrameFunctionalGroupsSequence):
        groups.RealWorldValueMappingSequence = item(RealWorldValueSlope=index + 1.0, RealWorldValueIntercept=0.0)
    assert np.allclose(scan_of([instance], tmp_path).arrays["voxels"], VOXELS.T * np.arange(1, 7))


@pytest.mark.parametrize(
    ("instances", "words"),
    [
        (enhanced(pet(), AttenuationCorrected="NO"), "is not attenuation corrected"),
        (enhanced(pet(), NumberOfFrames=5), "each of its frames"),
        (enhanced(pet()[:2] + pet()[3:]), "gap of 6.0 mm"),
        (change(enhanced(pet()), PixelData=bytes(100)), "damaged"),
    ],
)
def test_a_spoiled_object_gets_its_reason(instances, words, tmp_path):
    assert words in scan_of(instances, tmp_path).reason
