"""`__salt__`, `__pillar__` and the rest. Each stands for the value of the call that is running."""

import copy
from collections.abc import Mapping, MutableMapping
from typing import Any, Callable, Dict, Iterator, List, Optional

from .calls import Call

Function = Callable[..., Any]

#: `__context__`, which lasts for the run.
context: Dict[Any, Any] = {}
#: The pillar and the grains as they were last sent, which the engine need not send again.
_sent: Dict[str, Dict[str, Any]] = {}


def fetch(name: str) -> Any:
    call = Call.current()
    if name in call.request:
        return call.request[name]
    if name not in call.fetched:
        answer = call.ask_engine([name, _sent.get(name, {}).get("digest")])
        if "value" in answer:
            _sent[name] = answer
        call.fetched[name] = call.read(_sent[name])
    return call.fetched[name]


class Current(MutableMapping):  # type: ignore[type-arg]
    """A mapping of the running call. As in Salt it is not a dict, and `value()` gives the dict."""

    def __init__(self, name: str) -> None:
        self._name = name

    def value(self) -> Any:
        return fetch(self._name)

    def _holding(self, _key: Any) -> Any:
        return self.value()

    def __getitem__(self, key: Any) -> Any:
        return self._holding(key)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._holding(key)[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._holding(key)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self.value(), memo)

    def copy(self) -> Any:
        return self.value().copy()

    __copy__ = copy


class Grains(Current):
    """Some grains are slow to detect, so one that is not at hand is asked for by itself."""

    def value(self) -> Any:
        call, grains = Call.current(), fetch("grains")
        if "grains" not in call.request and not call.fetched.get("has all grains"):
            for key, value in call.ask(["all grains"]).items():
                grains.setdefault(key, value)
            call.fetched["has all grains"] = True
        return grains

    def _holding(self, key: Any) -> Any:
        call, grains = Call.current(), fetch("grains")
        if key not in grains and "grains" not in call.request:
            grains.update(call.ask(["grain", key]))
        return grains


class Options(Current):
    def __init__(self, defaults: Optional[Dict[str, Any]] = None) -> None:
        super().__init__("opts")
        self._defaults = defaults or {}

    def value(self) -> Any:
        options = super().value()
        for key, value in self._defaults.items():
            options.setdefault(key, value)
        return options

    def __getitem__(self, key: Any) -> Any:
        if key in ("grains", "pillar") and key not in self.value():
            return grains if key == "grains" else pillar
        return super().__getitem__(key)


class Functions(Mapping):  # type: ignore[type-arg]
    """`__salt__` or `__states__`: the tree's own function if it has one, and otherwise the engine's."""

    def __init__(self, kind: str, own: Callable[[str], Optional[Function]]) -> None:
        self._kind = kind
        self._own = own

    def _names(self) -> List[str]:
        return Call.current().ask(["names", self._kind])  # type: ignore[no-any-return]

    def __getitem__(self, name: str) -> Function:
        return self._own(name) or (lambda *args, **kwargs: self._ask(name, list(args), kwargs))

    def _ask(self, name: str, args: List[Any], kwargs: Dict[str, Any]) -> Any:
        call = Call.current()
        # These modules change the mappings that they are given.
        shares = name.startswith(("defaults.", "slsutil."))
        value, retcode = call.ask([self._kind, name, args, kwargs, bool(options.get("test"))], shares)
        if retcode or name.startswith("cmd."):
            context["retcode"] = retcode
        return value

    def __contains__(self, name: Any) -> bool:
        return self._own(name) is not None or bool(Call.current().ask(["has", self._kind, name]))

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())


class _Module:
    """Makes `__salt__.cmd.run` the same as `__salt__["cmd.run"]`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions = functions
        self._name = name

    def __getattr__(self, function: str) -> Function:
        return self._functions[f"{self._name}.{function}"]


pillar = Current("pillar")
grains = Grains("grains")
options = Options()
low = Current("low")
