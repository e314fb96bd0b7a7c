"""Structured logs on standard error: JSON lines, or coloured text on a terminal."""

import logging
import sys
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict, Processor


def json_line(_logger: Any, _level: str, event: EventDict) -> str:
    return orjson.dumps(event, default=str).decode()


def configure_logging(level: str) -> None:
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    # Rich's tracebacks would print local variables, and so keys and data.
    for_people = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    render: list[Processor] = [for_people] if sys.stderr.isatty() else [structlog.processors.format_exc_info, json_line]
    structlog.configure(
        processors=[*stamps, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )

    # Celery, uvicorn and warnings use the standard module; only their complaints are worth a line.
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(foreign_pre_chain=stamps, processors=[formatter.remove_processors_meta, *render]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
