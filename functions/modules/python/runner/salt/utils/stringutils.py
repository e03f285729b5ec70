import difflib
from typing import Any, Iterable, Optional


def to_bytes(s: Any, encoding: Optional[str] = None, errors: str = "strict") -> bytes:
    if not isinstance(s, (str, bytes, bytearray)):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: Any, encoding: Optional[str] = None, errors: str = "strict") -> str:
    return s if isinstance(s, str) else to_bytes(s).decode(encoding or "utf-8", errors)


to_unicode = to_str


def get_diff(a: Iterable[Any], b: Iterable[Any], *args: Any, **kwargs: Any) -> str:
    return "".join(difflib.unified_diff(list(map(to_str, a)), list(map(to_str, b)), *args, **kwargs))
