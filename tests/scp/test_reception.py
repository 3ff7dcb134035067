import tempfile
from datetime import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.config import Listener
from appliance.scan import Amendment
from appliance.scp.arrival import Unreadable, digest_of
from appliance.scp.completeness import flaw
from appliance.scp.dicom import DicomSeries
from appliance.scp.intake import read_scan
from appliance.scp.reception import Reception
from appliance.store import Store
from appliance.store.jobs import State
from appliance.store.repeats import NotPossible
from tests.support.rewriting import enhanced
from tests.support.series import change, dynamic, encode, pet

SETTINGS = Listener(quiet_s=30, incomplete_s=600)
SERIES = [[encode(each) for each in slices] for slices in (pet(), dynamic([(50, 5, 1), (55, 5, 1)]))]


class Node:
    def __init__(self, folder):
        self.store = Store(folder)
        self.reception = Reception(self.store, SETTINGS)

    def take(self, slices, now=0):
        for dataset in slices:
            self.reception.take(encode(dataset), now)

    def started(self, now=0):
        """How many instances each job has that has started by now."""
        self.reception.start_overdue(now)
        return [self.store.instances.count(job) for job in self.store.jobs.in_state(State.RECEIVED)]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@given(st.sampled_from(SERIES), st.data())
def test_any_order_and_repetition_start_one_job_at_the_last_new_slice(files, data):
    repeats = data.draw(st.lists(st.sampled_from(files), max_size=6))
    with tempfile.TemporaryDirectory() as folder:
        node, seen = Node(Path(folder)), set()
        for file in data.draw(st.permutations(files + repeats)):
            node.reception.take(file, 0)
            seen.add(file)
            assert node.started() == ([len(files)] if len(seen) == len(files) else [])
        assert node.started(now=10_000) == [len(files)]
        assert {node.store.spool.instance(each.digest).read_bytes() for each in node.store.instances.of(1)} == seen


@given(st.integers(5, 200), st.floats(0.6, 6), st.randoms(use_true_random=False))
def test_jitter_is_no_hole_but_any_missing_or_doubled_slice_is(count, step_mm, random):
    depths = [step_mm * (index + random.uniform(-0.02, 0.02)) for index in range(count)]
    inner = depths[random.randrange(1, count - 1)]
    random.shuffle(depths)
    assert flaw(depths, count) is None
    assert flaw([depth for depth in depths if depth != inner], None)
    assert flaw([*depths, inner], None)


def test_a_static_series_ignores_a_stray_count_of_time_slices(node):
    node.take(pet(NumberOfTimeSlices=6))
    assert node.started() == [6]


def test_a_series_with_no_count_starts_once_it_is_quiet(node):
    slices = pet(NumberOfSlices=None)
    node.take(slices[:4], now=0)
    node.take(slices[4:], now=20)
    assert (node.started(now=49), node.started(now=50)) == ([], [6])


def test_an_incomplete_series_waits_for_its_notice_and_is_completed_days_later(node):
    slices = pet()
    node.take(slices[:5])
    assert (node.started(now=599), node.started(now=600)) == ([], [5])
    node.take(slices[5:], now=300_000)
    assert node.started(now=300_000) == [5, 6]


def test_a_corrected_resend_starts_when_all_of_it_has_come(node):
    slices = pet()
    node.take(slices)
    change(slices, PatientID="MENDED")
    node.take(slices[:5])
    assert node.started() == [6]
    node.take(slices[5:])
    assert node.started() == [6, 6]
    assert node.store.jobs.source(2).header["PatientID"] == "MENDED"


def test_a_single_mended_slice_joins_the_rest_once_the_series_is_quiet(node):
    slices = pet()
    node.take(slices)
    node.take(change(slices[:1], RescaleSlope=2))
    assert (node.started(now=29), node.started(now=30)) == ([6], [6, 6])


@given(st.sampled_from(SERIES), st.data())
def test_any_order_gives_the_same_volume(files, data):
    volumes = []
    for order in (files, data.draw(st.permutations(files * 2))):
        with tempfile.TemporaryDirectory() as folder:
            node = Node(Path(folder))
            for file in order:
                node.reception.take(file, 0)
            paths = [node.store.spool.instance(each.digest) for each in node.store.instances.of(1)]
            volumes.append(read_scan(DicomSeries(paths)).arrays["voxels"])
    assert np.array_equal(*volumes)


def test_a_multi_frame_object_starts_at_once(node):
    node.take(enhanced(pet()))
    assert node.started() == [1]


@pytest.mark.parametrize("corrected_at", [0, 300])
def test_an_uncorrected_series_gets_no_notice_if_its_study_has_a_corrected_one(node, corrected_at):
    corrected = pet()
    uncorrected = pet(CorrectedImage=["DECY"], StudyInstanceUID=corrected[0].StudyInstanceUID)
    for now, slices in sorted([(corrected_at, corrected), (100, uncorrected)]):
        node.reception.start_overdue(now)
        node.take(slices, now)
    assert node.started(now=10_000) == [6]
    assert [node.store.jobs.is_corrected(job) for job in node.store.jobs.in_state(State.DROPPED)] == [False]


def test_an_uncorrected_series_alone_gets_its_notice_in_the_end(node):
    node.take(pet())
    node.take(pet(CorrectedImage=["DECY"]))
    assert (node.started(now=599), node.started(now=600)) == ([6], [6, 6])


def test_the_same_series_sent_to_a_tracers_title_is_no_repeat(node):
    files = [encode(each) for each in pet(Radiopharmaceutical=None)]
    for site_tracer in (None, "florbetaben", "florbetaben", None):
        for file in files:
            node.reception.take(file, 0, site_tracer)
    assert node.started(now=10_000) == [6, 6]


def test_amendments_add_up_and_hold_until_the_header_changes(node):
    slices, repeats, jobs = pet(), node.store.repeats, node.store.jobs
    node.take(slices[:5])
    with pytest.raises(NotPossible, match="still receiving"):
        repeats.rerun(1, "admin", 0, Amendment(tracer="pib"))
    node.started(now=600)
    assert repeats.rerun(1, "admin", 0, Amendment(tracer="pib")) == 2
    with pytest.raises(NotPossible, match="Job 2 has superseded"):
        repeats.rerun(1, "admin", 0, Amendment(tracer="pib"))
    repeats.rerun(2, "admin", 0, Amendment(injected=time(9, 5)))
    node.take(slices[5:])
    node.take(change(slices, RadiopharmaceuticalStartTime="090100"))
    assert node.started() == [5, 5, 5, 6, 6]
    assert (jobs.amendment(4), jobs.amendment(5)) == (Amendment(tracer="pib", injected=time(9, 5)), None)


def test_what_is_dropped_or_refused_leaves_no_file(node):
    node.take(pet(SeriesType=["STATIC", "REPROJECTION"])[:1])
    with pytest.raises(Unreadable):
        node.take(pet(StudyInstanceUID=None)[:1])
    assert not list(node.store.spool.directory.rglob("*.dcm*"))


def test_a_copy_that_cannot_be_read_leaves_the_sound_one_in_place(node):
    sound = SERIES[0][0]
    node.reception.take(sound, 0)
    with pytest.raises(Unreadable):
        node.reception.take(sound.replace(b"\x02\x00\x10\x00UI", b"\x02\x00\x11\x00UI"), 0)
    assert node.store.spool.instance(digest_of(sound)).read_bytes() == sound


def test_a_file_that_a_crash_cut_short_is_replaced_when_it_is_sent_again(node):
    sound = SERIES[0][0]
    path = node.store.spool.instance(digest_of(sound))
    path.parent.mkdir(parents=True)
    path.write_bytes(sound[:200])
    node.reception.take(sound, 0)
    assert (path.read_bytes(), node.store.instances.count(1)) == (sound, 1)


def test_a_prepared_spool_needs_no_further_folder(node):
    node.store.spool.prepare()
    folders = set(node.store.spool.directory.glob("instances/*"))
    node.take(pet())
    assert (node.started(), set(node.store.spool.directory.glob("instances/*"))) == ([6], folders)
