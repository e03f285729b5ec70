"""Runs commands for `_grains`, which have no `__salt__` and so import this."""

import os
import shlex
import subprocess
from typing import Any, Dict, Optional

from salt.exceptions import CommandExecutionError


def run_all(
    cmd: Any,
    cwd: Optional[str] = None,
    stdin: Optional[str] = None,
    shell: str = "/bin/sh",
    python_shell: bool = False,
    env: Optional[Dict[str, str]] = None,
    timeout: Optional[float] = None,
    redirect_stderr: bool = False,
    output_loglevel: Any = None,
    ignore_retcode: bool = False,
) -> Dict[str, Any]:
    words = [shell, "-c", cmd] if python_shell else shlex.split(cmd) if isinstance(cmd, str) else list(map(str, cmd))
    variables = {**os.environ, "LC_ALL": "C", **(env or {})}
    errors = subprocess.STDOUT if redirect_stderr else subprocess.PIPE
    try:
        process = subprocess.Popen(
            words, cwd=cwd, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )
    except OSError as error:
        raise CommandExecutionError(f"Unable to run command '{words}': {error}") from None
    try:
        outputs = process.communicate((stdin or "").encode(), timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        return {"pid": process.pid, "retcode": 1, "stdout": f"{cmd} : Timed out after {timeout} seconds", "stderr": ""}
    stdout, stderr = ((output or b"").decode(errors="replace").rstrip() for output in outputs)
    return {"pid": process.pid, "retcode": process.returncode, "stdout": stdout, "stderr": stderr}


def run(cmd: Any, *args: Any, **kwargs: Any) -> Any:
    kwargs["redirect_stderr"] = True
    return run_all(cmd, *args, **kwargs)["stdout"]


def run_stdout(cmd: Any, *args: Any, **kwargs: Any) -> Any:
    return run_all(cmd, *args, **kwargs)["stdout"]


def retcode(cmd: Any, *args: Any, **kwargs: Any) -> Any:
    return run_all(cmd, *args, **kwargs)["retcode"]


def shell(cmd: Any, *args: Any, **kwargs: Any) -> Any:
    return run(cmd, *args, python_shell=True, **kwargs)


_run_quiet, _run_all_quiet, _retcode_quiet = run, run_all, retcode
