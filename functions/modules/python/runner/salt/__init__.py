"""The few parts of Salt's library that real trees import, written for Seaspray."""

import importlib
from typing import Any, Callable


def importing(package: str) -> Callable[[str], Any]:
    """Makes a package's `__getattr__`. Salt has imported its modules already, so trees often use one unimported."""

    def submodule(name: str) -> Any:
        try:
            return importlib.import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            raise AttributeError(str(error)) from None

    return submodule


__getattr__ = importing(__name__)
