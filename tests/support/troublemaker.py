"""A worker's setup whose jobs go wrong on request."""

import errno
import os
import threading


def setup(config):
    def work(trouble):
        if trouble == "crash":
            os._exit(9)
        if trouble == "kill":
            os.kill(os.getpid(), 9)
        if trouble == "hang":
            threading.Event().wait()
        if trouble == "raise":
            raise KeyError("Quimby")
        if trouble == "full":
            raise OSError(errno.ENOSPC, "No space left on device")

    return work
