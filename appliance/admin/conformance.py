"""Writes the conformance statement's tables from the code: `python -m appliance.admin.conformance FILE`."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydicom.sr.coding import Code
from pydicom.uid import UID
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

from appliance.config import DEFAULT_KINDS, Listener
from appliance.regions import PRIVATE_SCHEME, REGIONS
from appliance.reports import codes, delivery, filing
from appliance.reports.association import OFFERED_SYNTAXES
from appliance.reports.objects import SOP_CLASSES
from appliance.scp import access, listener
from appliance.scp.headers import PET_CLASSES
from appliance.store.commitments import COMMITMENT
from appliance.training.agreement import markdown_table


def tables() -> dict[str, str]:
    def uids(values: Iterable[str]) -> list[Sequence[object]]:
        return [[UID(each).name, each] for each in values]

    def coded(values: Iterable[Code | None]) -> str:
        rows = [[f"`{each.value}`", each.scheme_designator, each.meaning] for each in values if each]
        return markdown_table(["Code", "Scheme", "Meaning"], rows)

    defaults, named = Listener(), [each for each in vars(codes).values() if isinstance(each, Code)]
    return {
        "received": markdown_table(["SOP class", "UID"], uids([access.Verification, *PET_CLASSES, COMMITMENT])),
        "received syntaxes": markdown_table(["Transfer syntax", "UID"], uids(access.PET_TRANSFER_SYNTAXES)),
        "sent": markdown_table(
            ["`objects`", "SOP class", "UID", "By default"],
            [
                [f"`{kind}`", each.name, each, "yes" if kind in DEFAULT_KINDS else "no"]
                for kind, each in SOP_CLASSES.items()
            ],
        ),
        "sent syntaxes": markdown_table(["Transfer syntax", "UID"], uids(OFFERED_SYNTAXES)),
        "associations": markdown_table(
            ["Parameter", "Value"],
            [
                ["AE title and port, by default", f"{defaults.ae_title}, {defaults.port}"],
                ["Associations at once, by default", defaults.max_associations],
                ["Idle time before an abort, by default", f"{defaults.idle_s:g} s"],
                ["Largest PDU received", f"{listener.MAX_PDU_BYTES:,} bytes"],
                [
                    "Delay between attempts to deliver",
                    f"{delivery.FIRST_DELAY_S:g} s, doubling up to {delivery.LONGEST_DELAY_S:g} s",
                ],
                ["Implementation Class UID, by its root", PYNETDICOM_IMPLEMENTATION_UID.rsplit(".", 3)[0]],
            ],
        ),
        "statuses": markdown_table(
            ["Status", "When"],
            [
                [f"{listener.SUCCESS:04X}", "The instance is synced to disk, or is no PET image and is dropped"],
                [f"{listener.OUT_OF_RESOURCES:04X}", "The disk is below its reserve, full or failing"],
                [f"{listener.CANNOT_UNDERSTAND:04X}", "The header is unreadable, lacks a UID, or is past a size limit"],
                [f"{listener.FAILED:04X}", "The node itself failed. Its log says where."],
                [f"{listener.CLASS_NOT_SUPPORTED:04X}", "The presentation context is not one for storage"],
            ],
        ),
        "copied": markdown_table(
            ["Copied from the source", "Attributes"],
            [["Always, empty if absent", ", ".join(filing.TYPE_2)], ["Where present", ", ".join(filing.OPTIONAL)]],
        ),
        "concepts": coded(
            each
            for each in (*named, *codes.REGIONAL_SUVRS.values(), *codes.Z_SCORES.values())
            if each.scheme_designator == PRIVATE_SCHEME
        ),
        "sites": coded([*(Code(*region.code) for region in REGIONS.values()), *codes.SIDES.values()]),
        "values": markdown_table(
            ["Concept", "Code", "Scheme", "Meaning"],
            [
                [f"`{concept.value}`", f"`{each.value}`", each.scheme_designator, each.meaning]
                for concept, values in (
                    (codes.OUTCOME, codes.OUTCOMES.values()),
                    (codes.STATUS, codes.STATUSES.values()),
                    (codes.NOISE, codes.NOISE_VERDICTS.values()),
                    (codes.FINDING, codes.FINDINGS.values()),
                    (codes.CAUSE, codes.CAUSES.values()),
                )
                for each in values
            ],
        ),
    }


def filled(page: str) -> str:
    """Each table goes after a comment that names it, in place of the one that was there."""
    made = tables()
    return re.sub(
        r"<!-- (.+) -->\n(?:\n(?:\|.*\n)+)?", lambda found: f"<!-- {found[1]} -->\n\n{made[found[1]]}\n", page
    )


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
