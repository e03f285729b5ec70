from typing import Any, Dict

from seaspray.calls import Call


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    found = Call.current().ask(["traverse", data, key, delimiter], shares=True)
    return found[0] if found else default


def compare_dicts(old: Any = None, new: Any = None) -> Dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = [key for key in {**new, **old} if key not in old or key not in new or old[key] != new[key]]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def is_true(value: Any = None) -> bool:
    try:
        return (int(value) if isinstance(value, float) else float(value)) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)
