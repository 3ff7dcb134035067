"""The typed settings of `config.toml`."""

import ipaddress
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from appliance.result import Thresholds
from appliance.tracers import tracer_named


class SetupError(Exception):
    """A service cannot start until its admin changes something."""


def _ae_title(title: str) -> str:
    # PS3.5 6.2: up to 16 ASCII characters, with no backslash or control character.
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if path == Path():
        raise ValueError("it is empty")
    return (info.context or Path()) / path.expanduser()


def _host_or_subnet(host: str) -> str:
    if "/" in host:
        ipaddress.ip_network(host)
    return host


class Kind(StrEnum):
    """The kinds of object that a report has, in the order of their series numbers."""

    SR = "sr"
    PAGES = "pages"
    PDF = "pdf"
    SEGMENTATION = "segmentation"
    RESLICED = "resliced"


DEFAULT_KINDS = frozenset({Kind.SR, Kind.PAGES, Kind.PDF})
AeTitle = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_ae_title)]
Host = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Port = Annotated[int, Field(strict=True, ge=1, le=65535)]
Place = Annotated[Path, AfterValidator(_beside_the_file)]
Seconds = Annotated[float, Field(strict=True, gt=0, le=1e7)]
Switch = Annotated[bool, Field(strict=True)]
TracerName = Annotated[str, AfterValidator(lambda name: tracer_named(name).name)]
Device = Literal["auto", "cpu", "cuda"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tls(Section):
    """PEM files: who we are, and whose certificates we trust."""

    certificate: Place
    key: Place
    authorities: Place


class Listener(Section):
    ae_title: AeTitle = "AMYLOID"
    host: Host = "127.0.0.1"
    port: Port = 11112
    tls: Tls | None = None
    max_associations: int = Field(default=16, strict=True, ge=1)
    idle_s: Seconds = 120
    quiet_s: Seconds = 30
    incomplete_s: Seconds = 600
    tracer_ae_titles: dict[AeTitle, TracerName] = {}
    other_tracer_notices: Switch = True


class HotFolder(Section):
    directory: Place
    settle_s: Seconds = 2
    tracer: TracerName | None = None


class Sender(Section):
    ae_title: AeTitle
    host: Annotated[Host, AfterValidator(_host_or_subnet)]
    tracer: TracerName | None = None


class Destination(Section):
    ae_title: AeTitle
    host: Host
    port: Port
    tls: Tls | None = None
    objects: frozenset[Kind] = Field(default=DEFAULT_KINDS, min_length=1)
    storage_commitment: Switch = True


class Storage(Section):
    directory: Place
    reserve_gb: float = Field(default=1, strict=True, ge=0, allow_inf_nan=False)
    keep_days: float = Field(default=30, strict=True, ge=0)


class Inference(Section):
    device: Device = "auto"
    models: Place | None = None


class Report(Section):
    institution: Annotated[str, StringConstraints(strip_whitespace=True, max_length=64)] = ""
    logo: Place | None = None
    paper: Literal["A4", "Letter"] = "A4"
    reference: Literal["whole_cerebellum", "cerebellar_grey"] = "whole_cerebellum"
    negative_below_cl: float = Field(default=Thresholds().negative_below_cl, strict=True, ge=0, le=100)
    positive_above_cl: float = Field(default=Thresholds().positive_above_cl, strict=True, ge=0, le=100)
    first_series_number: int = Field(default=9000, strict=True, ge=0, le=10**9)
    normals: tuple[Place, ...] = ()

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.negative_below_cl > self.positive_above_cl:
            raise ValueError("negative_below_cl must not exceed positive_above_cl")
        return self


class Metrics(Section):
    enabled: Switch = True
    host: Host = "127.0.0.1"
    port: Port = 11180


class Config(Section):
    listener: Listener = Listener()
    senders: list[Sender] = Field(min_length=1)
    destinations: list[Destination] = Field(min_length=1)
    storage: Storage
    inference: Inference = Inference()
    report: Report = Report()
    metrics: Metrics = Metrics()
    hot_folder: HotFolder | None = None

    @property
    def kinds(self) -> frozenset[Kind]:
        """What any destination gets."""
        return frozenset(kind for destination in self.destinations for kind in destination.objects)

    @field_validator("destinations")
    @classmethod
    def _told_apart_by_title(cls, destinations: list[Destination]) -> list[Destination]:
        if len({destination.ae_title for destination in destinations}) < len(destinations):
            raise ValueError("each destination needs an AE title of its own")
        return destinations

    @field_validator("hot_folder")
    @classmethod
    def _apart_from_the_store(cls, hot_folder: HotFolder | None, info: ValidationInfo) -> HotFolder | None:
        if hot_folder and "storage" in info.data:
            hot, store = hot_folder.directory.resolve(), info.data["storage"].directory.resolve()
            # The hot folder is emptied, and the spool is full of DICOM files.
            if store.is_relative_to(hot) or any(hot.is_relative_to(store / part) for part in ("instances", "jobs")):
                raise ValueError("it must not hold the store or any part of it")
        return hot_folder


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=path.absolute().parent)
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SetupError(f"{path}: {error}") from error
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
            message = {"extra_forbidden": "no such key", "missing": "missing"}.get(fault["type"])
            faults.append(f"{path}: {place}: {message or fault['msg'] + ', found ' + repr(fault['input'])}")
        raise SetupError("\n".join(faults)) from error
