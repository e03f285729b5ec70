"""Writes values as JSON and reads them back. `shared-values.ts` is the other half, and describes the format."""

import base64
import inspect
import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Set, ValuesView
from typing import Any, Dict, List

LARGEST_PLAIN_INTEGER = 2**53 - 1
DEEPEST = 200


#: The objects that the engine has handles for. A handle is random, so that it means nothing to a later runner.
_kept: Dict[str, Any] = {}
_handles: Dict[int, str] = {}


def _keep(value: Any) -> str:
    handle = _handles.setdefault(id(value), os.urandom(8).hex())
    _kept[handle] = value
    return handle


def kept(handle: str) -> Any:
    if handle not in _kept:
        raise LookupError("the Python that made this object has ended")
    return _kept[handle]


def _contents(container: Any) -> List[Any]:
    return list(container) if isinstance(container, list) else [part for item in container.items() for part in item]


def _fill(container: Any, contents: List[Any]) -> None:
    container.clear()
    if isinstance(container, list):
        container.extend(contents)
    else:
        container.update(zip(contents[::2], contents[1::2]))


class SharedValues:
    """The lists and mappings that both sides of one call hold, so that each sees what the other changes in them."""

    def __init__(self) -> None:
        self._containers: List[Any] = []
        self._numbers: Dict[int, int] = {}
        self._last_seen: Dict[int, List[Any]] = {}

    def _add(self, container: Any) -> int:
        number = self._numbers[id(container)] = len(self._containers)
        self._containers.append(container)
        return number

    def write(self, value: Any, shares: bool, depth: int = 0) -> Any:
        if value is None or isinstance(value, (bool, str)):
            return value
        if isinstance(value, int):
            return int(value) if abs(value) <= LARGEST_PLAIN_INTEGER else ["int", str(int(value))]
        if isinstance(value, float):
            return ["float", repr(float(value)).replace("inf", "Infinity").replace("nan", "NaN")]
        if isinstance(value, (bytes, bytearray)):
            return ["bytes", base64.b64encode(value).decode()]
        if id(value) in self._numbers:
            return ["same", self._numbers[id(value)]]
        if depth > DEEPEST:
            raise ValueError(f"a value is nested more than {DEEPEST} deep")
        if isinstance(value, (list, Mapping)):
            kind = "list" if isinstance(value, list) else "ordered" if isinstance(value, OrderedDict) else "dict"
            contents = _contents(value)
            if shares and isinstance(value, (list, dict)):
                kind = "shared " + kind
                self._last_seen[self._add(value)] = contents
        elif isinstance(value, tuple) and type(value) is not tuple:
            kind, contents = "named tuple", [_keep(value), *value]
        elif isinstance(value, (tuple, Set, ValuesView, Iterator, range)):
            kind = "tuple" if isinstance(value, tuple) else "set" if isinstance(value, (set, frozenset)) else "list"
            contents = list(value)
        elif inspect.isroutine(value):
            return ["function", _keep(value), value.__name__]
        else:
            return ["object", _keep(value), type(value).__name__, str(value), repr(value), bool(value)]
        return [kind] + [self.write(item, shares, depth + 1) for item in contents]

    def read(self, written: Any) -> Any:
        if not isinstance(written, list):
            return written
        kind, parts = written[0], written[1:]
        if kind == "same":
            return self._containers[parts[0]]
        if kind == "kept":
            return kept(parts[0])
        if kind == "bytes":
            return base64.b64decode(parts[0])
        if kind in ("int", "float"):
            return int(parts[0]) if kind == "int" else float(parts[0])
        if kind in ("tuple", "set"):
            return (tuple if kind == "tuple" else set)(self.read(part) for part in parts)
        container: Any = [] if kind.endswith("list") else OrderedDict() if kind.endswith("ordered") else {}
        number = self._add(container) if kind.startswith("shared") else None
        _fill(container, [self.read(part) for part in parts])
        if number is not None:
            self._last_seen[number] = _contents(container)
        return container

    def write_changes(self) -> List[Any]:
        changes = []
        for number, container in enumerate(self._containers[:]):
            before, now = self._last_seen[number], _contents(container)
            if len(before) != len(now) or any(one is not other for one, other in zip(before, now)):
                self._last_seen[number] = now
                changes.append([number, [self.write(item, True) for item in now]])
        return changes

    def read_changes(self, changes: List[Any]) -> None:
        for number, parts in changes:
            _fill(self._containers[number], [self.read(part) for part in parts])
            self._last_seen[number] = _contents(self._containers[number])
