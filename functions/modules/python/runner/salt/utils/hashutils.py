import hashlib
from typing import Any

from .stringutils import to_bytes


def _digest(form: str, instr: Any) -> str:
    return hashlib.new(form, to_bytes(instr)).hexdigest()


def md5_digest(instr: Any) -> str:
    return _digest("md5", instr)


def sha1_digest(instr: Any) -> str:
    return _digest("sha1", instr)


def sha256_digest(instr: Any) -> str:
    return _digest("sha256", instr)


def sha512_digest(instr: Any) -> str:
    return _digest("sha512", instr)
