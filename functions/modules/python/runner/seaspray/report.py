"""Says what the tree's code raised, logged or printed, and at which of its author's lines."""

import logging
import os
import sys
import tempfile
import traceback
from typing import Any, Dict, Iterable, List, Optional, Set

MOST_CHARACTERS = 4000
MOST_NOTES = 50

#: The names under which the tree's files were compiled.
tree_files: Set[str] = set()


def _innermost(frames: Iterable[Any]) -> Optional[Dict[str, Any]]:
    places = ({"file": frame.f_code.co_filename, "line": line} for frame, line in frames)
    return next((place for place in places if place["file"] in tree_files), None)


def here() -> Optional[Dict[str, Any]]:
    return _innermost(traceback.walk_stack(sys._getframe()))


def describe(error: BaseException) -> Dict[str, Any]:
    at = _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename in tree_files:
        at, text = {"file": error.filename, "line": error.lineno or 1}, error.msg
    cause = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return {"cause": cause[:MOST_CHARACTERS], "at": at, "isImport": isinstance(error, ImportError)}


class _Printer:
    """Stands for stdout or stderr, and notes which line printed first."""

    def __init__(self, notes: "Notes", descriptor: int) -> None:
        self._notes = notes
        self._file = open(descriptor, "w", encoding="utf-8", errors="replace", closefd=False)

    def write(self, text: str) -> int:
        self._notes.printed_at = self._notes.printed_at or here()
        count = self._file.write(text)
        self._file.flush()
        return count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class Notes(logging.Handler):
    """Collects what is logged and printed, by child processes too, so that none of it can be taken for a reply."""

    def __init__(self, folder: Optional[str]) -> None:
        super().__init__(logging.WARNING)
        self.printed_at: Optional[Dict[str, Any]] = None
        self._logged: List[Dict[str, Any]] = []
        # This is a file and not a pipe, so that a daemon which inherits it lives on when the runner has ended.
        self._output = tempfile.TemporaryFile("a+b", buffering=0, dir=folder)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in (1, 2):
            os.dup2(self._output.fileno(), descriptor)
        sys.stdout, sys.stderr = _Printer(self, 1), _Printer(self, 2)
        logging.getLogger().addHandler(self)
        # Salt gives every logger these two levels.
        for name, level in (("trace", 5), ("garbage", 1)):
            setattr(logging.Logger, name, lambda log, *args, _level=level, **more: log.log(_level, *args, **more))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)
        except Exception:
            text = f"{record.msg} {record.args}"
        if len(self._logged) < MOST_NOTES:
            self._logged.append({"cause": text[:MOST_CHARACTERS], "at": here()})

    def take(self) -> List[Dict[str, Any]]:
        notes, self._logged = self._logged, []
        printed = os.pread(self._output.fileno(), MOST_CHARACTERS, 0).decode(errors="replace").strip()
        self._output.truncate(0)
        self._output.seek(0)
        if printed:
            notes.append({"cause": "Python printed: " + printed, "at": self.printed_at})
        self.printed_at = None
        return notes
