import functools
from typing import Any, Callable, Dict

from salt import importing

__getattr__ = importing(__name__)


def memoize(func: Callable[..., Any]) -> Callable[..., Any]:
    results: Dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = str((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembering
