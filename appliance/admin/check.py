"""`check`: all that the node needs. Each check returns what it found, or raises SetupError with the way to mend it."""

import hashlib
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import nibabel as nib
from cryptography import x509
from pydicom.uid import UID
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from appliance.admin.owner import as_owner_of
from appliance.config import Config, Destination, SetupError, Tls
from appliance.demo import scanner
from appliance.inference.analysis import Site
from appliance.inference.model import load_model
from appliance.inference.template import ASSETS
from appliance.pipeline import analyse_one
from appliance.reports.association import CONNECT_TIMEOUT_S, Caller, Unreachable, accepted_by
from appliance.reports.objects import SOP_CLASSES
from appliance.reports.pdf import load_logo
from appliance.scan import Given
from appliance.store.commitments import COMMITMENT
from appliance.tls import tls_context

KNOWN_ANSWER_TOLERANCE = 0.025
RENEW_WITHIN = timedelta(days=14)


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    detail: str


def run_checks(config: Config) -> Iterator[Verdict]:
    for name, check in _checks(config):
        try:
            yield Verdict(name, True, check())
        except SetupError as error:
            yield Verdict(name, False, str(error))


def _checks(config: Config) -> Iterator[tuple[str, Callable[[], str]]]:
    def as_node(check: Callable[..., str], *arguments: object) -> Callable[[], str]:
        return as_owner_of(config.storage.directory)(partial(check, *arguments))

    yield "store", as_node(_writable, config.storage.directory, True)
    yield "free disk", partial(_free_disk, config)
    if config.hot_folder:
        yield "hot folder", as_node(_writable, config.hot_folder.directory, False)
    if config.report.logo or config.report.normals:
        yield "report", partial(_report, config)
    yield "weights", _checksums
    yield "device", lambda: f"{load_model(config.inference).device}, model {load_model(config.inference).version}"
    yield "known answer", partial(_known_answer, config)
    secured = {"the listener": config.listener.tls} | {each.ae_title: each.tls for each in config.destinations}
    for name, tls in secured.items():
        if tls:
            yield f"certificate for {name}", as_node(_certificate, tls)
    for destination in config.destinations:
        yield f"destination {destination.ae_title}", partial(_destination, config, destination)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _writable(directory: Path, made_at_start: bool) -> str:
    try:
        tempfile.TemporaryFile(dir=_nearest_existing(directory) if made_at_start else directory, prefix=".").close()
    except OSError as error:
        raise SetupError(
            f"Cannot write in {directory}: {error.strerror}. Make that folder, and give it to the node's user."
        ) from error
    return f"{directory} is writable" if directory.exists() else f"{directory} will be made"


def _free_disk(config: Config) -> str:
    free_gb, reserve_gb = (
        shutil.disk_usage(_nearest_existing(config.storage.directory)).free / 1e9,
        config.storage.reserve_gb,
    )
    if free_gb < reserve_gb:
        raise SetupError(
            f"{free_gb:.1f} GB is below the reserve of {reserve_gb:g}. Free some, or lower storage.keep_days."
        )
    return f"{free_gb:.1f} GB, with a reserve of {reserve_gb:g}"


def _report(config: Config) -> str:
    if config.report.logo:
        load_logo(config.report.logo)
    site = Site.of(config.report)
    for normals in site.outdated(load_model(config.inference)):
        raise SetupError(f'The database "{normals.name}" is from another model. Run `normals build` again.')
    return f"its files open, with normals for {', '.join(site.normals) or 'no tracer'}"


def _checksums() -> str:
    lines = [line.split() for line in (ASSETS / "SHA256SUMS").read_text().splitlines()]
    for digest, name in lines:
        if not (ASSETS / name).is_file() or hashlib.sha256((ASSETS / name).read_bytes()).hexdigest() != digest:
            raise SetupError(f"{ASSETS / name} is missing or damaged. Install the package again.")
    return f"the {len(lines)} packaged files match their checksums"


def _known_answer(config: Config) -> str:
    volume, truth = scanner.scan_with_truth(scanner.TYPICAL)
    image = nib.Nifti1Image(volume, scanner.GRID.affine)
    way_out = 'Check inference.models, or try inference.device = "cpu".'
    try:
        result = analyse_one(image, Given(tracer=scanner.TRACER.name), load_model(config.inference))
    except RuntimeError as error:
        raise SetupError(f"The networks do not run: {error}. {way_out}") from error
    found = f"simulated scan with a true SUVR of {truth:.3f} gives {result.suvr or 'no number'}"
    if not result.suvr or abs(result.suvr / truth - 1) > KNOWN_ANSWER_TOLERANCE:
        raise SetupError(f"A {found}. {way_out}")
    return f"a {found}"


def _certificate(tls: Tls) -> str:
    tls_context(tls, server=True)
    certificate, now = x509.load_pem_x509_certificates(tls.certificate.read_bytes())[0], datetime.now(UTC)
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start <= now <= end - RENEW_WITHIN:
        raise SetupError(f"{tls.certificate} is valid from {start:%Y-%m-%d} to {end:%Y-%m-%d}. Renew it.")
    return f"valid until {end:%Y-%m-%d}"


def _destination(config: Config, destination: Destination) -> str:
    wanted = {kind: sop_class for kind, sop_class in SOP_CLASSES.items() if kind in destination.objects}
    way_out = f"Check its host and port, and that it knows {config.listener.ae_title} and takes the node's objects."
    try:
        association = Caller(config.listener.ae_title, destination).associate(
            [Verification, COMMITMENT, *wanted.values()]
        )
    except Unreachable as error:
        raise SetupError(f"It {error}{_why_no_connection(destination)}. {way_out}") from error
    accepted = accepted_by(association)
    echoed = Verification in accepted and association.send_c_echo().get("Status") == 0
    association.release()
    taken = [kind for kind, sop_class in wanted.items() if sop_class in accepted]
    if not taken:
        raise SetupError(f"It takes none of the objects. {way_out}")
    words = [f"{'answers' if echoed else 'does not answer'} C-ECHO", f"takes {', '.join(taken)}"]
    words += [f"does not take {UID(sop_class).name}" for kind, sop_class in wanted.items() if kind not in taken]
    return "; ".join([*words, f"offers {'' if COMMITMENT in accepted else 'no '}Storage Commitment"])


def _why_no_connection(destination: Destination) -> str:
    """pynetdicom keeps the system's reason to itself."""
    try:
        with socket.create_connection((destination.host, destination.port), CONNECT_TIMEOUT_S) as connection:
            if destination.tls:
                tls_context(destination.tls, server=False).wrap_socket(
                    connection, server_hostname=destination.host
                ).close()
    except (OSError, UnicodeError) as error:
        return f" ({error})"
    return ""
