import time

import pytest
from pydicom import uid

from appliance.reports.delivery import Courier, finish_jobs
from appliance.reports.document import Document
from appliance.reports.filing import reference_to
from appliance.reports.objects import build_objects
from appliance.reports.pdf import render_pdf
from appliance.result import Result
from appliance.scp.headers import source_of
from appliance.store import Store, commitments, retention
from appliance.store.jobs import State
from tests.support.node import configure, free_port
from tests.support.pacs import PAGE, PDF, SR, archive
from tests.support.series import pet


class Sender:
    def __init__(self, folder, titles, rest=""):
        self.ports = {title: free_port() for title in titles}
        self.config = configure(folder, self.ports, rest=rest)
        self.store = Store(self.config.storage.directory)
        self.couriers = [Courier(self.store, "AMYLOID", each) for each in self.config.destinations]

    def render(self):
        slices, store = pet(), self.store
        result = Result(outcome="refused", reason="Why.", cause="other_tracer", source=source_of(slices[0], slices))
        job, objects = store.jobs.open(result.source, 0), build_objects(Document(result), render_pdf(Document(result)))
        store.spool.job(job).mkdir(parents=True)
        for name, dataset in objects.items():
            dataset.save_as(store.spool.job(job) / name, enforce_file_format=True)
        store.deliveries.add(job, {name: reference_to(dataset) for name, dataset in objects.items()})
        while store.jobs.advance(job, 0) is not State.RENDERED:
            pass

    def turn(self, now):
        """Returns the first job's state afterwards."""
        for courier in self.couriers:
            courier.turn(now)
        finish_jobs(self.store, self.config, now)
        return self.store.jobs.state(1)


@pytest.fixture
def sender(tmp_path, request):
    sender = Sender(tmp_path, getattr(request, "param", ["PACS"]))
    sender.render()
    return sender


def test_an_absent_pacs_is_tried_at_least_every_minute_for_as_long_as_it_takes(sender):
    for day in range(12):
        assert sender.turn(now=86_400 * day) is State.RENDERED
    with archive(sender.ports["PACS"]) as offered:
        assert sender.turn(now=86_400 * 11 + 59) is State.RENDERED
        assert sender.turn(now=86_400 * 11 + 60) is State.DELIVERED
    assert [each.SOPClassUID for each in offered] == [SR, PAGE, PDF]


@pytest.mark.parametrize("status", [0xA700, 0x0110, 0xC000])
def test_only_the_object_that_failed_is_sent_again_and_it_holds_back_no_other_job(sender, status):
    sender.render()
    with archive(sender.ports["PACS"], answers=[status]) as offered:
        assert (sender.turn(now=0), sender.store.jobs.state(2)) == (State.RENDERED, State.DELIVERED)
        assert sender.turn(now=5) is State.DELIVERED
    assert len(offered) == 7
    assert offered[0] == offered[6]


def test_a_choosy_pacs_gets_what_it_takes_and_the_rest_is_recorded(sender):
    with archive(sender.ports["PACS"], [PAGE], uid.ImplicitVRLittleEndian) as offered:
        assert sender.turn(now=0) is State.DELIVERED
    assert [each.SOPClassUID for each in offered] == [PAGE]
    refused = sender.store.ledger.run("SELECT name FROM deliveries WHERE refusal IS NOT NULL ORDER BY name")
    assert refused == [("pdf.dcm",), ("sr.dcm",)]


def test_a_report_waits_for_a_pacs_that_takes_none_of_it_until_that_is_mended(sender, caplog):
    with archive(sender.ports["PACS"], [uid.CTImageStorage]):
        assert sender.turn(now=0) is State.RENDERED
    assert "takes none" in caplog.text
    with archive(sender.ports["PACS"]):
        assert sender.turn(now=5) is State.DELIVERED


def test_a_job_whose_every_object_is_turned_down_is_held(sender):
    with archive(sender.ports["PACS"], answers=[0xA900] * 3):
        assert sender.turn(now=0) is State.HELD


@pytest.mark.parametrize("sender", [["DEAD", "PACS"]], indirect=True)
def test_a_dead_destination_holds_back_no_other(sender):
    with archive(sender.ports["PACS"]) as offered:
        assert (sender.turn(now=0), sender.turn(now=5)) == (State.RENDERED, State.RENDERED)
    assert len(offered) == 3


def test_each_destination_gets_only_the_objects_that_it_is_set_to(tmp_path):
    sender = Sender(tmp_path, ["PACS", "DICTATION"], 'objects = ["sr", "segmentation"]')
    sender.render()
    with archive(sender.ports["PACS"]) as everything, archive(sender.ports["DICTATION"]) as chosen:
        assert sender.turn(now=0) is State.DELIVERED
    assert ([each.SOPClassUID for each in chosen], len(everything)) == ([SR], 3)


def test_a_pacs_that_takes_no_pdf_is_not_waited_for_when_only_that_is_left(sender):
    for name in ("sr.dcm", "pages-1.dcm"):
        sender.store.deliveries.answer(1, name, "PACS", 0)
    with archive(sender.ports["PACS"], [SR, PAGE]):
        assert sender.turn(now=0) is State.DELIVERED


def test_images_are_kept_until_the_pacs_commits_to_the_report(sender):
    store, requests = sender.store, []
    with archive(sender.ports["PACS"], commitment_requests=requests):
        assert sender.turn(now=0) is State.DELIVERED
    [request] = requests
    assert retention.expire(store, 0, time.time()) == 0
    assert store.commitments.due("PACS", time.time() + commitments.ASK_AGAIN_S) == [1]
    committed = {item.ReferencedSOPInstanceUID for item in request.ReferencedSOPSequence}
    store.commitments.settle(request.TransactionUID, committed, 0)
    assert retention.expire(store, 0, time.time()) == 1


def test_what_a_pacs_does_not_commit_to_is_sent_again_and_in_the_end_held(sender):
    requests = []
    with archive(sender.ports["PACS"], commitment_requests=requests) as offered:
        for _ in range(commitments.ATTEMPTS):
            assert sender.turn(now=0) is State.DELIVERED
            sender.store.commitments.settle(requests[-1].TransactionUID, {offered[0].SOPInstanceUID}, 0)
        assert sender.turn(now=0) is State.HELD
    assert offered == offered[:3] * commitments.ATTEMPTS
