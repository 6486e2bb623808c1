"""Logs: one JSON object a line, on standard error.

Add fields with `log.info("fixed text", extra={"name": value})`. Logging never waits: see `Outbox`.
"""

import atexit
import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from functools import cache
from types import TracebackType

import msgspec

from routed_extproc.telemetry.outbox import Outbox

_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_OUR_PACKAGES = ("routed_extproc", "classifiers", "decision")
_FLUSH_SECONDS = 2


class JsonFormatter(logging.Formatter):
    """An exception is logged as its type and its frames. Its text may quote a prompt, so it is never written."""

    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": _message(record),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _NOT_FIELDS}
        if record.exc_info and record.exc_info[0]:
            kind, _, trace = record.exc_info
            entry["exception"] = kind.__qualname__
            entry["frames"] = [
                f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
                for frame, line in traceback.walk_tb(trace)
            ]
        return json.dumps(entry, default=_plain, separators=(",", ":"))


def _plain(value: object) -> object:
    return type(value).__qualname__ if isinstance(value, BaseException) else msgspec.to_builtins(value, enc_hook=str)


def _message(record: logging.LogRecord) -> str:
    if record.exc_info and not record.name.startswith(_OUR_PACKAGES):
        # asyncio and grpc put the exception's text in the message itself.
        return "unexpected error"
    if isinstance(record.args, tuple) and record.args:
        return str(record.msg) % tuple(_plain(arg) if isinstance(arg, BaseException) else arg for arg in record.args)
    return str(_plain(record.msg)) if isinstance(record.msg, BaseException) else record.getMessage()


class _Handler(logging.Handler):
    def line(self, record: logging.LogRecord) -> bytes:
        return f"{self.format(record)}\n".encode()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            outbox().put(self.line(record))
        except Exception:  # `handleError` would write to standard error itself, and quote the record's arguments
            outbox().count_dropped(1)


_HANDLER = _Handler()


@cache
def outbox() -> Outbox:
    """This process's only writer to standard error."""
    atexit.register(flush)
    return Outbox(_notice)


def flush() -> bool:
    """False if standard error did not take every line in time."""
    return outbox().flush(_FLUSH_SECONDS)


def _notice(lines: int) -> bytes:
    fields = {"name": __name__, "levelname": "WARNING", "msg": "log lines were dropped", "lines": lines}
    return _HANDLER.line(logging.makeLogRecord(fields))


def configure(process: str) -> None:
    """Sends every log, warning and uncaught exception of this process through `JsonFormatter`."""
    _HANDLER.setFormatter(JsonFormatter(process))
    logging.basicConfig(level=logging.WARNING, handlers=[_HANDLER], force=True)
    outbox()  # now, since no thread can be started for a line that is logged as the process exits
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda event: _log_uncaught(event.exc_type, event.exc_value, event.exc_traceback)
    sys.unraisablehook = lambda event: _log_uncaught(event.exc_type, event.exc_value, event.exc_traceback)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    logging.getLogger(__name__).error("uncaught exception", exc_info=(kind, error or BaseException(), trace))
