"""What the engine may ask for. Each method takes the request of its name."""

import ast
import base64
import contextlib
import inspect
import json
import os
from types import ModuleType
from typing import Any, Dict, List, Optional, Set

from salt.exceptions import SaltInvocationError
from salt.utils.dictupdate import update

from . import dunders, report
from .dunders import Function
from .tree import Tree, functions_of, run_source
from .values import kept

Request = Dict[str, Any]


class Work:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._initialized: Set[str] = set()
        self._reloads = 0

    def __call__(self, request: Request) -> Any:
        if request.get("reloads", 0) != self._reloads:
            self._reloads = request["reloads"]
            self._tree.unload()
        return getattr(self, request["do"])(request)

    def _absent(self, kind: str, name: str) -> Request:
        turned_down = [one for one in self._tree.named(kind, name.partition(".")[0]) if one.reason]
        return {"absent": [[one.module.__file__, one.reason] for one in turned_down]}

    def names(self, request: Request) -> Request:
        kind, module = request["kind"], request["module"]
        return dict(self._absent(kind, module), names=list(self._tree.functions(kind, module)))

    def function(self, request: Request) -> Request:
        function = self._tree.function("modules", request["name"])
        if function is None:
            return self._absent("modules", request["name"])
        dunders.context["retcode"] = 0
        value = function(*request["args"], **request["kwargs"])
        return {"value": value, "retcode": dunders.context.get("retcode", 0)}

    def member(self, request: Request) -> List[Any]:
        """Reads as Jinja does: an attribute and else an item, or the other way round. Private names are not there."""
        value, key = kept(request["handle"]), request["key"]
        for kind in ("attribute", "item") if request["kind"] == "attribute" else ("item", "attribute"):
            if kind == "item":
                with contextlib.suppress(TypeError, LookupError):
                    return [value[key]]
            elif isinstance(key, str) and not key.startswith("_"):
                with contextlib.suppress(AttributeError):
                    return [getattr(value, key)]
        return []

    def invoke(self, request: Request) -> Any:
        return kept(request["handle"])(*request["args"], **request["kwargs"])

    def state(self, request: Request) -> Request:
        name, low = request["name"], request["low"]
        module = name.partition(".")[0]
        function = self._tree.function("states", name)
        if function is None:
            return self._absent("states", name)
        for loaded in self._tree.named("states", module):
            vars(loaded.module)["__env__"] = request["environment"]
        prepare = self._tree.function("states", module + ".mod_init")
        if prepare and module not in self._initialized and prepare(low):
            self._initialized.add(module)
        return {"value": function(**_arguments(function, name, low, request["extras"]))}

    def pillar(self, request: Request) -> Request:
        name, given = request["name"] + ".ext_pillar", request["given"]
        function = self._tree.function("pillar", name)
        if function is None:
            return self._absent("pillar", name)
        args = [] if isinstance(given, dict) else given if isinstance(given, list) else [given]
        kwargs = given if isinstance(given, dict) else {}
        return {"value": function(dunders.options["id"], request["pillar"], *args, **kwargs)}

    def grains(self, request: Request) -> List[Request]:
        """Runs each file of grains, and gives what it returned or raised. One that fails does not stop the rest."""
        outcomes = []
        for file in [one for one in self._tree.files if one["kind"] == "grains" and one["names"]]:
            outcome: Request = {"origin": file["origin"], "returned": []}
            outcomes.append(outcome)
            for function in self._grain_functions(file, outcome):
                try:
                    parameters = inspect.signature(function).parameters
                    offered = {"grains": request["grains"], "proxy": None}
                    found = function(**{key: value for key, value in offered.items() if key in parameters})
                except (Exception, SystemExit) as error:
                    outcome.setdefault("error", json.dumps(report.describe(error)))
                    continue
                if isinstance(found, dict):
                    outcome["returned"].append(found)
                    (update if request["merges"] else dict.update)(request["grains"], found)
        return outcomes

    def _grain_functions(self, file: Request, outcome: Request) -> List[Function]:
        try:
            loaded = self._tree.load(file)
        except (Exception, SystemExit) as error:
            outcome["error"] = json.dumps(report.describe(error))
            return []
        return [one for one in functions_of(loaded.module).values() if loaded.name and _needs_no_argument(one)]

    def render(self, request: Request) -> Any:
        module = ModuleType(os.path.basename(request["origin"]).partition(".")[0])
        vars(module).update(self._tree.dunders("modules"))
        run_source(request["source"], request["origin"], module)
        # A template is given the pillar as a dict, which it may well want to serialize.
        pillar = dunders.fetch("pillar") if "pillar" in request["source"] else dunders.pillar
        usual = {"salt": self._tree.salt, "grains": dunders.grains, "pillar": pillar, "opts": dunders.options}
        variables = dict(usual, **request["variables"])
        if not request["isTemplate"]:
            variables["__sls__"] = variables["sls"]
        vars(module).update(variables, __pillar__=pillar, __env__=variables["saltenv"])
        if not hasattr(module, "run"):
            raise AttributeError("the file has no function run()")
        return module.run()

    def parse(self, request: Request) -> List[Optional[str]]:
        return [_syntax_error(*file) for file in request["files"]]


def _needs_no_argument(function: Function) -> bool:
    """Tells a grain from a helper that has no underscore, which Salt calls in vain and passes over."""
    return all(
        one.default is not one.empty or one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD) or name in ("grains", "proxy")
        for name, one in inspect.signature(function).parameters.items()
    )


def _arguments(function: Function, name: str, low: Request, extras: List[str]) -> Request:
    """Picks a state's arguments. `extras` are the keys that are not the engine's own, as requisites are."""
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    missing = [one.name for one in named if one.default is one.empty and one.name not in low]
    if missing:
        raise SaltInvocationError(f"Missing parameter {missing[0]} for state {name}")
    names = [one.name for one in named]
    unknown = [key for key in extras if key not in names]
    if unknown and not any(one.kind == one.VAR_KEYWORD for one in parameters) and not name.endswith(".mod_watch"):
        raise SaltInvocationError(f"'{unknown[0]}' is an invalid keyword argument for '{name}'")
    takes_all = any(one.kind == one.VAR_KEYWORD for one in parameters)
    return {key: value for key, value in low.items() if key in names or (takes_all and key in [*extras, "name"])}


def _syntax_error(origin: str, source: str) -> Optional[str]:
    report.tree_files.add(origin)
    try:
        compile(ast.parse(base64.b64decode(source), origin), origin, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        return json.dumps(report.describe(error))
    return None
