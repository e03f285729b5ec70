"""The first file that runs. It makes the rest of the runner importable from memory.

The runner is sent as text, and installs nothing. It needs Python 3.6 or later, and only the standard library.
`seaspray/` is the runner itself, and `salt/` has the helpers that trees import from Salt.
"""

import importlib
import importlib.machinery
import sys
from types import ModuleType
from typing import Any, Dict, Optional


class RunnerFinder:
    """Finds our own packages, ahead of any Salt that is installed on the machine."""

    def __init__(self, sources: Dict[str, str]) -> None:
        self.sources = sources

    def _path_of(self, name: str) -> Optional[str]:
        stem = name.replace(".", "/")
        return next((path for path in (stem + "/__init__.py", stem + ".py") if path in self.sources), None)

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        if name.partition(".")[0] not in ("salt", "seaspray"):
            return None
        path = self._path_of(name)
        if path is None:
            raise ModuleNotFoundError(f"Seaspray does not have Salt's {name}", name=name)
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=path.endswith("/__init__.py"))

    def create_module(self, _spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = self._path_of(module.__name__) or ""
        exec(compile(self.sources[path], f"<seaspray>/{path}", "exec"), module.__dict__)


def start(setup: Dict[str, Any]) -> None:
    finder: Any = RunnerFinder(setup["runner"])
    sys.meta_path.insert(0, finder)
    importlib.import_module("seaspray.serve").serve(setup, sys.argv[1] if sys.argv[1:] else None)
