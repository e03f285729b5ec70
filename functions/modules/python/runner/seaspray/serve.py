"""Takes messages from the engine, one line of JSON each, and sends one line back.

On the machine that renders pillar they come through stdin. On a host the runner detaches itself, so that it outlives a
connection, and each message is brought by a shell command, through two named pipes in a folder of the runner's own.
"""

import contextlib
import faulthandler
import glob
import json
import os
import select
import shutil
import signal
import threading
import time
from typing import Any, Dict, Optional, Tuple

from . import environment
from .calls import Calls
from .report import Notes
from .tree import Tree
from .work import Work

#: How long a runner that no worker has stopped lives on. One that waits for an answer may be behind a long command.
IDLE_SECONDS = 3600
WAITING_SECONDS = 48 * 3600


class Server:
    def __init__(self, setup: Dict[str, Any], folder: Optional[str]) -> None:
        self.notes = Notes(folder)
        self.calls = Calls(Work(Tree(setup["files"], setup["replaced"])))
        self._journal: Optional[str] = None

    def end_with_journal(self, lock: str) -> None:
        """Ends the runner once the run's journal is gone, since nobody can then resume it, and it may hold a lock.

        `engine/journal/lock-name.ts` says how the lock's folder and the journal's files are named.
        """
        if self._journal is None:
            parent, name = os.path.split(lock)
            self._journal = os.path.join(glob.escape(parent), "*", "+".join(name.split("+")[1:3]) + ".*")
            threading.Thread(target=self._watch, args=(self._journal,), daemon=True).start()

    def _watch(self, files: str) -> None:
        # One look may miss a folder that is being renamed.
        misses = 0
        while misses < 3:
            time.sleep(0.5)
            misses = 0 if next(glob.iglob(files), None) else misses + 1
        os._exit(1 if self.calls.are_open else 0)

    def answer(self, line: bytes, output: int) -> None:
        message = json.loads(line)
        if message.get("stop"):
            os._exit(0)
        # This timer needs no lock of Python's, so it also ends a hang inside a library. The engine reads its traceback.
        faulthandler.dump_traceback_later(message["seconds"], exit=True, file=output)
        faulthandler.enable(output)
        step = self.calls.step_for(message)
        while step and not step.is_done.wait(0.1):
            # The command that waits for the reply has been killed, which is how a job is stopped.
            if _has_no_reader(output):
                os._exit(1)
        faulthandler.cancel_dump_traceback_later()
        faulthandler.disable()
        if step:
            step.reply.setdefault("notes", self.notes.take())
        with contextlib.suppress(BrokenPipeError), open(output, "wb", closefd=False) as file:
            file.write(json.dumps(step.reply if step else {"isLost": True}, separators=(",", ":")).encode() + b"\n")


def _has_no_reader(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return bool(poll.poll(0))


def _serve_parent(server: Server, source: int, output: int) -> None:
    try:
        with open(source, "rb") as lines:
            for line in lines:
                server.answer(line, output)
    finally:
        os._exit(0)


def _new_pipes(folder: str) -> Tuple[int, int]:
    """Puts a new pair of pipes in place, so that no command can read a reply that was meant for an earlier one."""
    ends = []
    for name in ("out", "in"):
        path = os.path.join(folder, name)
        os.mkfifo(path + ".new", 0o600)
        both = os.open(path + ".new", os.O_RDWR)
        if name == "out":
            ends.append(os.open(path + ".new", os.O_WRONLY))
            os.close(both)
        else:
            ends.append(both)
        os.rename(path + ".new", path)
    return ends[1], ends[0]


def _serve_command(server: Server, source: int, output: int) -> None:
    try:
        with open(source, "rb") as file:
            lock = os.fsdecode(file.readline()[:-1])
            listing, brace, rest = file.readline().partition(b"{")
        if lock:
            server.end_with_journal(lock)
        if listing:
            environment.follow(bytes.fromhex(listing.decode()))
        server.answer(brace + rest, output)
    finally:
        os.close(output)


def _serve_commands(server: Server, folder: str, pipes: Tuple[int, int]) -> None:
    try:
        while select.select([pipes[0]], [], [], WAITING_SECONDS if server.calls.are_open else IDLE_SECONDS)[0]:
            taken, pipes = pipes, _new_pipes(folder)
            threading.Thread(target=_serve_command, args=(server, *taken), daemon=True).start()
    finally:
        os._exit(0)


def _detach(folder: str) -> Tuple[int, int]:
    """Returns in a detached process, whose parent removes the folder and ends what a hang or a kill leaves running."""
    os.closerange(3, 1024)
    os.chdir("/")
    pipes = _new_pipes(folder)
    # The first process ends only once its child has a session of its own, where no signal for the command reaches it.
    waiting, detached = os.pipe()
    if os.fork():
        os.close(detached)
        os.read(waiting, 1)
        os._exit(0)
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    os.close(detached)
    runner = os.fork()
    if not runner:
        os.setpgid(0, 0)
        return pipes
    os.closerange(3, 1024)
    status = os.waitpid(runner, 0)[1]
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(ProcessLookupError):
        if status != 0:
            os.killpg(runner, signal.SIGTERM)
            time.sleep(3)
            os.killpg(runner, signal.SIGKILL)
    os._exit(0)


def serve(setup: Dict[str, Any], folder: Optional[str]) -> None:
    if folder:
        pipes = _detach(folder)
        server = Server(setup, folder)
        threading.Thread(target=_serve_commands, args=(server, folder, pipes), daemon=True).start()
    else:
        source, output = os.dup(0), os.dup(1)
        server = Server(setup, None)
        os.write(output, b"{}\n")
        threading.Thread(target=_serve_parent, args=(server, source, output), daemon=True).start()
    server.calls.run_on_main_thread()
