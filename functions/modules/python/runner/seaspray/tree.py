"""Loads the tree's modules from memory, by the rules of Salt's loader."""

import base64
import functools
import importlib
import importlib.machinery
import inspect
import os
import site
import sys
from types import ModuleType
from typing import Any, Dict, List, NamedTuple, Optional

from . import dunders, report
from .dunders import Function

#: The package under which the tree's modules are loaded, so that their names hide no library's.
PREFIX = "seaspray_tree"


class Loaded(NamedTuple):
    module: ModuleType
    name: Optional[str]
    #: Why `__virtual__` turned the module down, if it has no name.
    reason: str


class Utilities:
    """`__utils__`: the tree's `_utils`, and then our helpers."""

    def __init__(self, tree: "Tree") -> None:
        self._tree = tree

    def __getitem__(self, name: str) -> Any:
        module, _, function = name.rpartition(".")
        return self._tree.function("utils", name) or getattr(importlib.import_module("salt.utils." + module), function)

    def __contains__(self, name: str) -> bool:
        try:
            return self[name] is not None
        except (ImportError, AttributeError):
            return False


def functions_of(module: ModuleType) -> Dict[str, Function]:
    """Gives a module's public functions by name. As in Salt, those that it imports from a library are left out."""
    aliases = getattr(module, "__func_alias__", {})
    found = {}
    for name in getattr(module, "__load__", None) or dir(module):
        value = getattr(module, name)
        is_own = inspect.isfunction(value) and (value.__module__ or "").startswith(PREFIX)
        if not name.startswith("_") and (is_own or isinstance(value, functools.partial)):
            found[aliases.get(name, name)] = value
    return found


def run_source(source: Any, origin: str, module: ModuleType) -> None:
    report.tree_files.add(origin)
    module.__file__ = origin
    exec(compile(source, origin, "exec", dont_inherit=True), module.__dict__)


class Tree:
    def __init__(self, files: List[Dict[str, Any]], replaced: Dict[str, List[str]]) -> None:
        """`replaced` lists the functions that the tree also has in TypeScript, which are used in place of these."""
        self.files = files
        self._by_path = {(file["kind"], file["path"]): file for file in files}
        self._replaced = replaced
        self._loaded: Dict[Any, Loaded] = {}
        self._loading: List[str] = []
        self.salt = dunders.Functions("modules", functools.partial(self._unless_replaced, "modules"))
        self.states = dunders.Functions("states", functools.partial(self._unless_replaced, "states"))
        self.utils = Utilities(self)
        finder: Any = self
        sys.meta_path.append(finder)

    def dunders(self, kind: str) -> Dict[str, Any]:
        given = {"__opts__": dunders.options, "__utils__": self.utils, "__context__": dunders.context}
        # As in Salt, grains come before all the rest.
        if kind == "grains":
            return dict(given, __grains__=dunders.grains)
        given.update(__salt__=self.salt, __pillar__=dunders.pillar, __grains__=dunders.grains)
        return dict(given, __states__=self.states, __low__=dunders.low) if kind == "states" else given

    def unload(self) -> None:
        """Has each module loaded again at its next use, with any library that has been installed since."""
        self._loaded.clear()
        for name, module in list(sys.modules.items()):
            if getattr(getattr(module, "__spec__", None), "loader", None) is self:
                del sys.modules[name]
        for folder in filter(os.path.isdir, getattr(site, "getsitepackages", list)()):
            site.addsitedir(folder)
        importlib.invalidate_caches()

    def named(self, kind: str, name: str) -> List[Loaded]:
        """Loads the files that may be the module of this name, and gives those that are, or that were turned down."""
        loaded = [self.load(file) for file in self.files if file["kind"] == kind and name in file["names"]]
        return [one for one in loaded if one.name in (name, None)]

    def functions(self, kind: str, module: str) -> Dict[str, Function]:
        modules = [one.module for one in reversed(self.named(kind, module)) if one.name]
        return {name: function for one in modules for name, function in functions_of(one).items()}

    def function(self, kind: str, name: str) -> Optional[Function]:
        module, _, short = name.partition(".")
        return self.functions(kind, module).get(short)

    def _unless_replaced(self, kind: str, name: str) -> Optional[Function]:
        return None if name in self._replaced[kind] else self.function(kind, name)

    def load(self, file: Dict[str, Any]) -> Loaded:
        kind, name = file["kind"], file["names"][0]
        if (kind, name) in self._loaded:
            return self._loaded[kind, name]
        self._loading.append(kind)
        try:
            module = importlib.import_module(f"{PREFIX}_{kind}_{name}")
            # `__virtual__` may ask `__salt__` after the very module that it is deciding on.
            self._loaded[kind, name] = Loaded(module, None, "")
            self._loaded[kind, name] = self._prepare(module, name)
        except BaseException:
            self._loaded.pop((kind, name), None)
            raise
        finally:
            self._loading.pop()
        return self._loaded[kind, name]

    @staticmethod
    def _prepare(module: ModuleType, name: str) -> Loaded:
        if "__init__" in vars(module):
            vars(module)["__init__"](dunders.options)
        if not hasattr(module, "__virtual__"):
            return Loaded(module, name, "")
        verdict, reason = module.__virtual__(), ""
        if isinstance(verdict, tuple):
            verdict, reason = verdict[0], verdict[1] if len(verdict) > 1 else ""
        if not verdict:
            return Loaded(module, None, f"__virtual__ returned False{': ' if reason else ''}{reason}")
        return Loaded(module, verdict if isinstance(verdict, str) else getattr(module, "__virtualname__", name), "")

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        """Finds a file by our name for it, or by its bare name, as its neighbours and any user of `_utils` may."""
        kinds = [*self._loading[-1:], "modules", "utils"]
        stem = name.replace(".", "/")
        if name.startswith(PREFIX + "_"):
            kind, _, stem = stem[len(PREFIX) + 1 :].partition("_")
            kinds = [kind]
        loader: Any = self
        for kind in kinds:
            file = self._by_path.get((kind, stem + "/__init__.py")) or self._by_path.get((kind, stem + ".py"))
            is_package = any(one == kind and path.startswith(stem + "/") for one, path in self._by_path)
            if file or is_package:
                return importlib.machinery.ModuleSpec(name, loader, loader_state=file, is_package=is_package)
        return None

    def create_module(self, _spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = module.__spec__ and module.__spec__.loader_state
        if not file:
            return
        if "problem" in file:
            raise RuntimeError(file["problem"])
        given = self.dunders(file["kind"])
        vars(module).update(given)
        run_source(base64.b64decode(file["source"]), file["origin"], module)
        # A module may have set these to placeholders for its linter, or `__opts__` to its defaults.
        defaults = vars(module)["__opts__"]
        vars(module).update(given, __opts__=dunders.Options(defaults if isinstance(defaults, dict) else None))
