import contextlib
import os
import stat
import tempfile
from typing import Any, Iterator

from .files import fopen, safe_rm


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[Any]:
    """Writes a file beside `filename`, which takes its place, with its owner and mode, if the block ends well."""
    if "w" not in mode:
        raise TypeError("atomic_open can only write a whole file")
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=os.path.dirname(filename) or ".")
    try:
        with fopen(descriptor, mode) as file:
            yield file
        if os.path.isfile(filename):
            old = os.stat(filename)
            os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, stat.S_IMODE(old.st_mode))
        os.replace(draft, filename)
    finally:
        safe_rm(draft)
