"""Lets root act on a store as the node's own user would."""

import os
import pwd
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def as_owner_of(directory: Path) -> Iterator[None]:
    """Whatever is made in the block belongs to the directory's owner. Import what it needs beforehand."""
    with ExitStack() as undo:
        undo.callback(os.umask, os.umask(0o077))
        if os.geteuid() == 0 and directory.exists() and (owner := directory.stat()).st_uid != 0:
            names = [user.pw_name for user in pwd.getpwall() if user.pw_uid == owner.st_uid]
            undo.callback(os.setgroups, os.getgroups())
            undo.callback(os.setegid, os.getegid())
            undo.callback(os.seteuid, 0)
            os.setgroups(os.getgrouplist(names[0], owner.st_gid) if names else [])
            os.setegid(owner.st_gid)
            os.seteuid(owner.st_uid)
        yield
