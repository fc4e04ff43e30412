"""Structured logs: a JSON object a line, on standard error."""

import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

import structlog
from pydantic_core import to_json
from structlog.typing import EventDict

log = structlog.get_logger()
_warnings_only = threading.Event()


def configure(level: str) -> None:
    structlog.configure(
        processors=[
            _drop_info,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            lambda _logger, _level, event: to_json(event, fallback=str),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)


@contextmanager
def warnings_only() -> Iterator[None]:
    """Log only warnings and errors for a while."""
    _warnings_only.set()
    try:
        yield
    finally:
        _warnings_only.clear()


def _drop_info(_logger: object, level: str, event: EventDict) -> EventDict:
    if level == "info" and _warnings_only.is_set():
        raise structlog.DropEvent
    return event


def describe(error: BaseException | None) -> dict[str, object]:
    """An error's type and stack. Its message is left out, since it may quote a user's data."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    trace: TracebackType | None = error.__traceback__ if error else None
    stack = [f"{f.filename}:{f.lineno} in {f.name}" for f in traceback.extract_tb(trace)]
    return {"error": type(error).__name__, "stack": stack} if error else {}


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Only the template is logged, since its arguments may be a user's data.
        error = describe(record.exc_info[1] if record.exc_info else None)
        if record.name.startswith("arq"):
            # Its notes on retries and expiry concern only messages, which the sweep sends again.
            if error:
                log.warning("queue message failed", **error)
            return
        log.warning(str(record.msg).partition("\n")[0], logger=record.name, **error)
