"""Opens the units' sandbox to the places that the settings name. `systemd/install` runs this."""

import shutil
import sys
from pathlib import Path

from appliance.config import Config, SetupError, load_config

USER = "amyloid-node"


def places(config: Config) -> dict[str, tuple[list[Path], list[Path]]]:
    """For each service, what it writes and what it reads."""
    store, report, own = config.storage.directory, config.report, config.listener.tls
    keys = [path for each in config.destinations if each.tls for _, path in each.tls]
    return {
        "listener": (
            [store, *([config.hot_folder.directory] if config.hot_folder else [])],
            list(dict(own or {}).values()),
        ),
        "inference": ([store], [*filter(None, [config.inference.models]), *report.normals]),
        "sender": ([store], [*keys, *filter(None, [report.logo])]),
    }


def drop_in(written: list[Path], read: list[Path]) -> str:
    """Bind mounts reach into /home and /tmp too, which the sandbox hides."""

    def quoted(path: Path) -> str:
        return '"{}"'.format(str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))

    lines = ["# Written by systemd/install from the settings.", "[Unit]", f"RequiresMountsFor={quoted(written[0])}"]
    lines += ["[Service]", *(f"BindPaths={quoted(path)}" for path in written)]
    return "\n".join([*lines, *(f"BindReadOnlyPaths={quoted(path)}" for path in dict.fromkeys(read)), ""])


def main(config_file: Path, units: Path) -> None:
    for service, (written, read) in places(load_config(config_file)).items():
        for folder in written:
            if not folder.exists():
                folder.mkdir(mode=0o700, parents=True)
                shutil.chown(folder, USER, USER)
        path = units / f"amyloid-node-{service}.service.d/places.conf"
        path.parent.mkdir(exist_ok=True)
        path.write_text(drop_in(written, read), encoding="utf-8")


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except SetupError as error:
        sys.exit(str(error))
