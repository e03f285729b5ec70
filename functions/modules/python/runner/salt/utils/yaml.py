"""Reads and writes YAML through the engine, so that the machine needs no PyYAML."""

from typing import Any, Optional

from salt.exceptions import CommandExecutionError
from seaspray.calls import Call

from .stringutils import to_str


class YAMLError(Exception):
    pass


def safe_load(stream: Any) -> Any:
    text = to_str(stream.read() if hasattr(stream, "read") else stream)
    try:
        return Call.current().ask(["load yaml", text])
    except CommandExecutionError as error:
        raise YAMLError(str(error)) from None


def safe_dump(data: Any, stream: Any = None, **options: Any) -> Optional[str]:
    text: str = Call.current().ask(["dump yaml", data, options])
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
