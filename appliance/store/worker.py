"""A child process that does one step's heavy work, so that a crash or a hang costs one attempt at one job."""

import errno
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from appliance.children import describe, start_child
from appliance.config import SetupError

TIME_LIMIT_S = 300.0
# Called once in the child, where it loads what it needs. It returns the function that does a job.
Setup = Callable[[Any], Callable[..., Any]]


class WorkFailed(Exception):
    """The message holds no header text, so it may be logged."""


class Killed(WorkFailed):
    """By SIGKILL. The job may have used up the memory, or somebody else may have."""


class Worker:
    def __init__(
        self,
        setup: Setup,
        config: object,
        time_limit_s: float = TIME_LIMIT_S,
        on_failure: Callable[[WorkFailed], None] = lambda _: None,
    ) -> None:
        self._on_failure = on_failure
        self._setup, self._config, self._time_limit_s = setup, config, time_limit_s
        self._child: BaseProcess | None = None
        self._failed = self._loaded = False

    def start(self) -> None:
        """Start the child unless it is running."""
        if self._child and self._child.is_alive() and not self._failed:
            return
        self.stop()
        self._pipe, childs_end = Pipe()
        self._child = start_child(_work, self._setup, self._config, childs_end)
        childs_end.close()

    def ready(self) -> None:
        """Start the child unless it is running, and wait until it has loaded."""
        self.start()
        if not self._loaded:
            self._failed = True
            self._reply(TIME_LIMIT_S)
            self._failed, self._loaded = False, True

    def call(self, *arguments: object) -> Any:
        """Do one job in the child. Raises WorkFailed, or OSError when the disk is at fault and not the job."""
        with suppress(BrokenPipeError):
            self._pipe.send(arguments)
        return self._reply(self._time_limit_s)

    def kill(self) -> None:
        """Another thread may call this, to end a wait."""
        if child := self._child:
            child.kill()

    def stop(self) -> None:
        self.kill()
        if self._child:
            self._child.join()
            self._pipe.close()
        self._child, self._failed, self._loaded = None, False, False

    def _reply(self, time_limit_s: float) -> Any:
        try:
            reply = self._pipe.recv() if self._pipe.poll(time_limit_s) else WorkFailed("it took too long")
        except EOFError, ConnectionResetError:
            assert self._child is not None
            self._child.join(1)
            killed = self._child.exitcode == -signal.SIGKILL
            reply = Killed("its process was killed") if killed else WorkFailed("its process crashed")
        if isinstance(reply, WorkFailed):
            # The next job gets a fresh child. Waiting for this one to end comes later, since that too may hang.
            self._failed = True
            self._on_failure(reply)
        if isinstance(reply, Exception):
            raise reply
        return reply


def _work(setup: Setup, config: object, pipe: Connection) -> None:
    try:
        work = setup(config)
    except SetupError as error:
        pipe.send(error)
        return
    pipe.send(None)
    while True:
        try:
            arguments = pipe.recv()
        except EOFError:
            return
        try:
            reply = work(*arguments)
        except Exception as error:  # Whatever a scan provokes is that job's failure, and not the service's.
            disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            reply = error if disk_full else WorkFailed(describe(error))
        pipe.send(reply)
