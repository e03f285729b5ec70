import contextlib
import fcntl
import os
import shutil
import tempfile
from typing import Any, Iterator, Optional


def fopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if "b" not in mode:
        kwargs.setdefault("encoding", "utf-8")
        kwargs.setdefault("newline", "")
    return open(file, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[Any]:
    with fopen(file, mode, *args, **kwargs) as opened:
        fcntl.flock(opened, fcntl.LOCK_EX if set(mode) & set("wa+") else fcntl.LOCK_SH)
        yield opened


@contextlib.contextmanager
def set_umask(mask: Optional[int]) -> Iterator[None]:
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)
