"""Settings, programs and processes for tests of a running node."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from appliance.config import load_config
from appliance.scp.listener import start_listener
from appliance.scp.reception import Reception
from appliance.store import Store

COMMAND = [sys.executable, "-m", "appliance"]


def program(name):
    """A system program. pynetdicom installs a storescu of its own beside Python, so that folder is passed over."""
    folders = [each for each in (*os.get_exec_path(), "/usr/sbin") if not (Path(each) / "python").exists()]
    folders = [each for each in (*folders, "/usr/bin") if each != sysconfig.get_path("scripts")]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s."
        time.sleep(0.05)
    return value


def configure(folder, destinations=None, listener="", rest="", storage=""):
    """Write `config.toml` in the folder, and return what it holds.

    `destinations` maps AE titles to ports. `rest` goes on from the last of them.
    """
    text = f"[listener]\nport = {free_port()}\n{listener}\n[metrics]\nport = {free_port()}\n"
    text += f'[storage]\ndirectory = "store"\n{storage or "reserve_gb = 0"}\n'
    text += '[[senders]]\nae_title = "PETCT1"\nhost = "127.0.0.1"\n'
    for title, port in (destinations or {"PACS": free_port()}).items():
        text += f'[[destinations]]\nae_title = "{title}"\nhost = "127.0.0.1"\nport = {port}\n'
    (folder / "config.toml").write_text(text + rest)
    return load_config(folder / "config.toml")


def fetch(config, path):
    """The status and the text of the node's health or metrics."""
    with closing(HTTPConnection("127.0.0.1", config.metrics.port)) as connection:
        connection.request("GET", f"/{path}")
        response = connection.getresponse()
        return response.status, response.read().decode()


def family(pid):
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


@contextmanager
def listening(config, reserve_gb=0):
    store = Store(config.storage.directory)
    server = start_listener(config, Reception(store, config.listener, reserve_gb), store.commitments)
    try:
        yield store
    finally:
        server.shutdown()


@contextmanager
def running(command, log):
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def running_node(folder, prefix=()):
    """`amyloid-node run` on the folder's settings, once it listens and has loaded its networks."""
    log = folder / "node.log"
    log.write_text("")
    with running([*prefix, *COMMAND, "run", "--config", folder / "config.toml"], log) as node:
        wait_until(lambda: node.poll() is not None or all(word in log.read_text() for word in ("Listening", "ready")))
        assert node.poll() is None, log.read_text()
        yield node


@contextmanager
def private_network():
    """Yields the prefix that runs a command in a network namespace with nothing but loopback."""
    script = f"{program('ip')} link set lo up && echo up && exec cat"
    command = [program("unshare"), "--map-root-user", "--net", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        if holder.stdout.readline() != "up\n":
            pytest.skip("Network namespaces are not allowed here.")
        yield [program("nsenter"), f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
