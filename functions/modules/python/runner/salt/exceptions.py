from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(f"{str(message).rstrip('.')}. Additional info follows:\n\n{info}" if info else message)
        self.error = self.strerror_without_changes = str(message)
        self.info = info


class SaltInvocationError(SaltException, TypeError):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class CommandNotFoundError(SaltException):
    pass


class MinionError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltRenderError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass
