import os
import shutil
from typing import Any, Iterable, Optional

USUAL_FOLDERS = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"


def which(exe: Optional[str] = None) -> Optional[str]:
    return shutil.which(exe, path=os.environ.get("PATH", "") + os.pathsep + USUAL_FOLDERS) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, exes)), None)


def join(first: str, *parts: Any) -> str:
    return os.path.normpath(os.path.join(first, *(str(part).lstrip(os.sep) for part in parts)))


islink, readlink, os_walk = os.path.islink, os.readlink, os.walk
