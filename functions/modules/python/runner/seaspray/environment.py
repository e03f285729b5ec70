"""Keeps `os.environ` and the environment of the run's commands the same, since in Salt they are one."""

import os
from typing import Dict, Optional

#: A shell sets these anew for each command.
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")

#: `os.environ` as the engine knows it.
_told = dict(os.environ)
#: The environment of the last command that showed it. Python may have given itself an LC_CTYPE.
_shown = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}


def _differences(before: Dict[str, str], now: Dict[str, str]) -> Dict[str, Optional[str]]:
    names = [name for name in {**before, **now} if name not in _OF_THE_SHELL]
    return {name: now.get(name) for name in names if before.get(name) != now.get(name)}


def take_changes() -> Dict[str, Optional[str]]:
    """Gives what the tree's code has set or removed since this was last asked."""
    global _told
    before, _told = _told, dict(os.environ)
    return _differences(before, _told)


def follow(listing: bytes) -> None:
    """Takes on what has changed in the commands' environment, of which `listing` is a copy from /proc."""
    global _shown
    entries = [os.fsdecode(entry).partition("=") for entry in listing.split(b"\0") if entry]
    before, _shown = _shown, {name: value for name, _, value in entries}
    for name, value in _differences(before, _shown).items():
        if value is None:
            os.environ.pop(name, None)
            _told.pop(name, None)
        else:
            os.environ[name] = _told[name] = value
