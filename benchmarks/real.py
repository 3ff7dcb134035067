"""Accuracy on real scans, beside DCCC, and what spoiled versions of them get."""

from collections import Counter, defaultdict
from pathlib import Path

import nibabel as nib
import numpy as np

import appliance
from appliance.tracers import TRACERS
from appliance.training.agreement import markdown_table
from benchmarks.peer import MODES, dccc_suvrs
from tests.support.data import read_table
from tests.support.spoiling import SPOILERS, spoiled, subject_of

OURS = "Amyloid Node"
WRONG_CL = 10


def measure(folders: dict[str, Path], dccc: Path) -> list[dict]:
    """Each case of each kind, with every tool's SUVR. The native scans are in every folder, and count once."""
    cases = {}
    for kind, folder in folders.items():
        peers = {name: dccc_suvrs(dccc, folder, options) for name, options in MODES.items()}
        for row in read_table(folder / "cases.csv"):
            if row["case"] not in cases:
                result, nifti = appliance.quantify(folder / row["case"]), folder / f"{row['case']}.nii.gz"
                suvrs = {OURS: result.suvr} | {name: each[row["case"]] for name, each in peers.items()}
                found = {"suvrs": suvrs, "interval": result.centiloid_interval, "foci": result.focal_uptake}
                found["second"] = result.resnet_standard_suvr, result.resnet_status
                cases[row["case"]] = row | found | {"nifti": nifti, "kind": kind if row["space"] == "mni" else "native"}
    return list(cases.values())


def centiloid(case: dict, tool: str) -> float:
    return TRACERS[case["tracer"]].centiloid(case["suvrs"][tool])


def accuracy(cases: list[dict]) -> str:
    rows = []
    for kind in ("routine", "hard"):
        for tool in (OURS, *MODES):
            every = [case for case in cases if case["kind"] == kind]
            given = [case for case in every if case["suvrs"][tool]]
            errors = np.abs([case["suvrs"][tool] / float(case["suvr"]) - 1 for case in given])
            worst_cl = max(abs(centiloid(case, tool) - float(case["centiloid"])) for case in given)
            shares = [f"{each:.2%}" for each in (errors.mean(), np.sqrt(np.mean(errors**2)), errors.max())]
            rows.append([kind, tool, f"{len(given)} of {len(every)}", *shares, f"{worst_cl:.1f}"])
    return markdown_table(["Cases", "Tool", "Reported", "Mean error", "rms", "Worst", "Worst, CL"], rows)


def repeatability(cases: list[dict]) -> str:
    by_scan, rows, sds = defaultdict(list), [], defaultdict(list)
    for case in cases:
        by_scan[case["scan"]].append(case)
    for scan, heads in by_scan.items():
        rows.append([scan, len(heads), heads[0]["centiloid"] or "none"])
        for tool in (OURS, *MODES):
            values = [centiloid(case, tool) for case in heads if case["suvrs"][tool]]
            sds[tool] += [np.std(values, ddof=1)] if len(values) > 1 else []
            rows[-1].append(f"{np.mean(values):.1f}" + (f" ± {sds[tool][-1]:.1f}" if len(values) > 1 else ""))
    rows.append(["Mean SD", "", "", *(f"{np.mean(each):.1f}" for each in sds.values())])
    return markdown_table(["Scan", "Heads", "Reference", OURS, *MODES], rows)


def coverage(cases: list[dict]) -> str:
    known = [(case["interval"], float(case["centiloid"])) for case in cases if case["interval"] and case["suvr"]]
    covered = sum(interval.low <= reference <= interval.high for interval, reference in known)
    negative = [case for case in cases if case["interval"] and case["centiloid"] and float(case["centiloid"]) < 15]
    return (
        f"The interval covers the reference in {covered} of {len(known)} cases. Focal uptake is flagged in "
        f"{sum(bool(case['foci']) for case in negative)} of the {len(negative)} cases of the two young controls."
    )


def second_reader(cases: list[dict]) -> str:
    """A native scan with no reference goes by our Centiloid."""
    read = [case for case in cases if case["suvrs"][OURS]]
    references = [float(case["centiloid"] or centiloid(case, OURS)) for case in read]
    clear = [(case["second"][1], known) for case, known in zip(read, references, strict=True) if not 10 <= known <= 50]
    right = sum((status == "positive") == (known > 50) for status, known in clear)
    errors = [
        TRACERS[case["tracer"]].centiloid(case["second"][0]) - float(case["centiloid"])
        for case in read
        if case["centiloid"]
    ]
    return (
        f"It gives the right status in {right} of the {len(clear)} cases below 10 CL or above 50. Its second output "
        f"is {np.abs(errors).mean():.1f} CL from the reference on average, over {len(errors)} cases."
    )


def spoiling(cases: list[dict], rng: np.random.Generator, rounds: int) -> str:
    """Every spoiler on one case of each scan, in each round, at a random severity."""
    chosen = {case["scan"]: case for case in cases if case["kind"] != "hard" and case["suvrs"][OURS]}
    counts, shifts = Counter(), defaultdict(list)
    for case in chosen.values():
        subject = subject_of(nib.load(case["nifti"]))
        for name in list(SPOILERS) * rounds:
            result = appliance.quantify(spoiled(subject, name, rng.random(), rng), case["tracer"])
            counts[name] += 1
            shifts[name] += [] if result.centiloid is None else [abs(result.centiloid - centiloid(case, OURS))]
    counts["All"], shifts["All"] = counts.total(), [shift for each in shifts.values() for shift in each]
    rows = [
        [name, count, count - len(each), sum(shift > WRONG_CL for shift in each), f"{max(each):.1f}" if each else ""]
        for (name, count), each in zip(counts.items(), shifts.values(), strict=True)
    ]
    return markdown_table(["Fault", "Versions", "Withheld", f"Over {WRONG_CL} CL off", "Largest shift, CL"], rows)
