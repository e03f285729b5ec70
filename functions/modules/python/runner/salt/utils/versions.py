import functools
import operator
import re
from typing import Any, Callable, List, Optional, Tuple

_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        parts = [part for part in re.split(r"(\d+|[a-z]+)|\.", vstring) if part]
        self.version = [int(part) if part.isdecimal() else part for part in parts]

    def _beside(self, other: Any) -> Tuple[List[Any], List[Any]]:
        """Gives the parts of both. If either has a word in it, numbers are compared as padded text."""
        ours, theirs = self.version, (LooseVersion(other) if isinstance(other, str) else other).version
        if all(isinstance(part, int) for part in ours + theirs):
            return ours, theirs
        return _as_text(ours), _as_text(theirs)

    def __eq__(self, other: Any) -> bool:
        return bool(operator.eq(*self._beside(other)))

    def __lt__(self, other: Any) -> bool:
        return bool(operator.lt(*self._beside(other)))

    def __str__(self) -> str:
        return self.vstring


def _as_text(parts: List[Any]) -> List[str]:
    return [f"{part:08}" if isinstance(part, int) else part for part in parts]


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    one, other = (LooseVersion(str(it).split(":", 1)[-1] if ignore_epoch else str(it)) for it in (pkg1, pkg2))
    return (one > other) - (one < other)


def compare(
    ver1: Any = "",
    oper: str = "==",
    ver2: Any = "",
    cmp_func: Optional[Callable[..., Optional[int]]] = None,
    ignore_epoch: bool = False,
) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and oper in _TESTS and bool(_TESTS[oper](order, 0))
