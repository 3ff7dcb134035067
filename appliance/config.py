"""The typed settings of `config.toml`."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)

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
        raise ValueError("name a folder")
    return (info.context or Path()) / path.expanduser()


AeTitle = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_ae_title)]
Host = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Port = Annotated[int, Field(strict=True, ge=1, le=65535)]
Folder = Annotated[Path, AfterValidator(_beside_the_file)]
TracerName = Annotated[str, AfterValidator(lambda name: tracer_named(name).name)]
Device = Literal["auto", "cpu", "cuda"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Listener(Section):
    ae_title: AeTitle = "AMYLOID"
    host: Host = "127.0.0.1"
    port: Port = 11112
    quiet_s: float = Field(default=30, strict=True, gt=0)
    incomplete_s: float = Field(default=600, strict=True, gt=0)
    tracer_ae_titles: dict[AeTitle, TracerName] = {}
    other_tracer_notices: bool = Field(default=True, strict=True)


class HotFolder(Section):
    directory: Folder
    settle_s: float = Field(default=2, strict=True, gt=0)
    tracer: TracerName | None = None


class Sender(Section):
    ae_title: AeTitle
    host: Host
    tracer: TracerName | None = None


class Destination(Section):
    ae_title: AeTitle
    host: Host
    port: Port


class Storage(Section):
    directory: Folder


class Inference(Section):
    device: Device = "auto"
    models: Folder | None = None


class Config(Section):
    listener: Listener = Listener()
    senders: list[Sender] = Field(min_length=1)
    destinations: list[Destination] = Field(min_length=1)
    storage: Storage
    inference: Inference = Inference()
    hot_folder: HotFolder | None = None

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
