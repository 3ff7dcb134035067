"""Priors as the sender finds them in a real store."""

import time
from datetime import date

import pytest
from pydicom import dcmread

from appliance.reports.follow_up import Visit, change_between
from appliance.reports.service import render, renderer
from appliance.scan import Timing
from appliance.store import Store, retention
from appliance.store.jobs import State
from tests.support.node import configure
from tests.support.reading import items, numbers, pdf_pages
from tests.support.reports import on_day


class Node:
    def __init__(self, folder):
        config = configure(folder, rest='objects = ["sr", "pdf"]')
        self.store, self._make = Store(config.storage.directory), renderer(config)

    def add(self, result):
        job = self.store.jobs.open(result.source, 0)
        self.store.spool.save(job, result)
        self.store.jobs.conclude(job, result.outcome)
        self.store.jobs.move(job, State.ANALYSED, 0)
        return job

    def report(self):
        """Render all that waits. Returns the last job's SR and pages."""
        while job := self.store.jobs.lease(State.ANALYSED, 0):
            render(self.store, self._make, job)
            self.store.jobs.advance(job, 0)
            folder = self.store.spool.job(job)
        return dcmread(folder / "sr.dcm"), pdf_pages(dcmread(folder / "pdf.dcm").EncapsulatedDocument)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_the_change_is_since_the_last_scan_and_outlives_that_scans_images(node, reported):
    node.add(on_day(reported, "20250310", 61.5))
    node.add(on_day(reported, "20240110", 92.0))
    node.report()
    assert retention.expire(node.store, 0, time.time()) == 2
    node.add(on_day(reported, "20260110", 20.0))
    sr, pages = node.report()
    assert numbers(sr, "Change since the last scan") == [-41.5]
    assert items(sr, "Change against test-retest noise")[0].ConceptCodeSequence[0].CodeValue == "EXCEEDS"
    assert "-41.5 CL since 2025-03-10 The SUVR changed by -17.0%, which exceeds" in pages[0]
    assert all(words in pages[3] for words in ("2024-01-10 92.0 CL", "11 CL", "25 CL", "has been treated"))


@pytest.mark.parametrize(
    ("earlier", "both"),
    [
        ({"PatientID": "OTHER"}, {}),
        ({"IssuerOfPatientID": "Elsewhere"}, {}),
        ({"PatientBirthDate": "19500102"}, {}),
        ({}, {"PatientID": None}),
        ({}, {"PatientID": "  "}),
        ({}, {"PatientBirthDate": None}),
        ({}, {"StudyInstanceUID": "2.25.7"}),
        ({"StudyDate": "20260110"}, {}),
        ({"StudyDate": "20270110"}, {}),
    ],
)
def test_another_person_the_same_study_or_a_later_scan_is_no_prior(node, reported, earlier, both):
    node.add(on_day(reported, "20250110", 77.7, **earlier, **both))
    node.add(on_day(reported, "20260110", 20.0, **both))
    sr, pages = node.report()
    assert (items(sr, "Change since the last scan"), len(pages), "No comparison" in pages[0]) == ([], 3, True)


def test_of_an_earlier_studys_reconstructions_the_like_one_is_the_prior(node, reported):
    node.add(on_day(reported, "20250110", 50.0, StudyInstanceUID="2.25.7"))
    node.add(on_day(reported, "20250110", 58.0, StudyInstanceUID="2.25.7", ReconstructionMethod="PSF"))
    node.add(on_day(reported, "20260110", 52.0))
    assert "+2.0 CL since 2025-01-10 The SUVR changed by +0.9%, which is within" in node.report()[1][0]


@pytest.mark.parametrize(
    ("header", "fields", "differing"),
    [
        ({}, {"tracer": "pib"}, "tracer"),
        ({"DeviceSerialNumber": "2"}, {}, "scanner"),
        ({"ConvolutionKernel": "Gauss 5"}, {}, "reconstruction"),
        ({}, {"timing": Timing(basis="header", start_min=60, end_min=70)}, "timing"),
        ({}, {"model_version": "other"}, "model"),
    ],
)
def test_scans_that_differ_get_no_verdict_on_noise(reported, header, fields, differing):
    earlier = on_day(reported, "20250110", 90.0, **header).model_copy(update=fields)
    change = change_between(Visit.of(earlier), Visit.of(on_day(reported, "20260110", 20.0)))
    assert (change.since, change.beyond_noise, change.differing) == (date(2025, 1, 10), None, (differing,))


def test_nor_do_scans_whose_headers_do_not_say_how_they_were_made(reported):
    visits = [Visit.of(on_day(reported, day, ReconstructionMethod=None)) for day in ("20250110", "20260110")]
    assert (change_between(*visits).beyond_noise, change_between(*visits).unstated) == (None, ("reconstruction",))


@pytest.mark.parametrize("mended", [False, True])
def test_a_misfiled_scan_leaves_the_plots_that_had_it_and_those_to_come(node, reported, mended):
    misfiled = on_day(reported, "20250110", 77.7)
    job, later = node.add(misfiled), node.add(on_day(reported, "20260110", 20.0))
    before, pages = node.report()
    assert "77.7" in pages[3]
    if mended:
        header = misfiled.source.header | {"PatientID": "OTHER"}
        node.add(misfiled.model_copy(update={"source": misfiled.source.model_copy(update={"header": header})}))
    else:
        node.store.repeats.withdraw(job, "ada", 0)
    after, pages = node.report()

    assert not [page for page in pages if "77.7" in page]
    [predecessor] = after.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert (predecessor.ReferencedSOPInstanceUID, numbers(after, "Centiloid")) == (before.SOPInstanceUID, [20.0])
    notice = pdf_pages(dcmread(node.store.spool.job(later + 1) / "pdf.dcm").EncapsulatedDocument)[0]
    assert ("Report withdrawn" in notice, "replaces the earlier one" in notice) == (not mended, True)
    node.add(on_day(reported, "20270110", 21.0))
    assert "77.7" not in node.report()[1][3]
