"""A call is one piece of work for the engine. It goes in steps: each ends with a question, or with the result."""

import threading
from queue import Queue
from typing import Any, Callable, Dict, List, Optional

from salt.exceptions import CommandExecutionError

from . import environment, report
from .values import SharedValues

Message = Dict[str, Any]


class Step:
    def __init__(self) -> None:
        self.is_done = threading.Event()
        self.reply: Message = {}


class Call:
    """Each call has a thread, which waits while the engine answers its question, perhaps with further calls."""

    #: The call that ran last, for the threads that the tree's code starts.
    latest: "Call"
    _of_thread = threading.local()

    def __init__(self, first: Message) -> None:
        self.values = SharedValues()
        self.request: Dict[str, Any] = self.values.read(first["request"])
        #: Every step is kept, because a worker that resumes a run may ask for one again.
        self.steps = [Step()]
        self.is_open = True
        #: What has been fetched from the engine for this call.
        self.fetched: Dict[str, Any] = {}
        self._answers: Queue[Message] = Queue()
        self._asking = threading.Lock()

    @classmethod
    def current(cls) -> "Call":
        return getattr(cls._of_thread, "call", cls.latest)

    def run(self, work: Callable[[Dict[str, Any]], Any]) -> None:
        Call.latest = Call._of_thread.call = self
        try:
            value = work(self.request)
            reply = {"changes": self.values.write_changes(), "value": self.values.write(value, True)}
        except BaseException as error:
            reply = {"error": report.describe(error)}
        self.is_open = False
        self.values, self.request, self.fetched = SharedValues(), {}, {}
        self._end_step(reply)

    def go_on(self, answer: Message) -> None:
        self.steps.append(Step())
        self._answers.put(answer)

    def ask(self, question: List[Any], shares: bool = False) -> Any:
        return self.read(self.ask_engine(question, shares))

    def ask_engine(self, question: List[Any], shares: bool = False) -> Message:
        """Waits for the engine. A question that it refuses is never answered, so no `except` can hide the refusal."""
        with self._asking:
            changes = self.values.write_changes()
            self._end_step({"changes": changes, "question": self.values.write(question, shares), "at": report.here()})
            answer = self._answers.get()
            Call.latest = self
            self.values.read_changes(answer["changes"])
        if "failure" in answer:
            raise CommandExecutionError(answer["failure"])
        return answer

    def read(self, answer: Message) -> Any:
        return self.values.read(answer["value"])

    def _end_step(self, reply: Message) -> None:
        step = self.steps[-1]
        step.reply = dict(reply, environment=environment.take_changes())
        step.is_done.set()


class Calls:
    """Hands each message to its call."""

    def __init__(self, work: Callable[[Dict[str, Any]], Any]) -> None:
        self._work = work
        self._calls: Dict[str, Call] = {}
        self._for_main_thread: Queue[Call] = Queue()
        self._on_main_thread: Optional[Call] = None
        self._lock = threading.Lock()

    @property
    def are_open(self) -> bool:
        with self._lock:
            return any(call.is_open for call in self._calls.values())

    def step_for(self, message: Message) -> Optional[Step]:
        """Starts the step that a message names, unless it has been started before. An unknown step gives None."""
        number = message["step"]
        with self._lock:
            call = self._calls.get(message["call"])
            if call is None and number == 0:
                call = self._calls[message["call"]] = Call(message)
                self._start(call)
            elif call is None or number > len(call.steps) or (number == len(call.steps) and not call.is_open):
                return None
            elif number == len(call.steps):
                call.go_on(message)
            return call.steps[number]

    def _start(self, call: Call) -> None:
        # Only the main thread may handle signals, so a call has it whenever it is free.
        if self._on_main_thread is not None and self._on_main_thread.is_open:
            threading.Thread(target=call.run, args=(self._work,), daemon=True).start()
        else:
            self._on_main_thread = call
            self._for_main_thread.put(call)

    def run_on_main_thread(self) -> None:
        while True:
            self._for_main_thread.get().run(self._work)
