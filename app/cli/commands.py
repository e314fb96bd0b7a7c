"""`bayesd fit` and `bayesd check`: run the request, print the outcome and choose the exit code."""

import contextlib
import json
import os
import signal
from collections.abc import Iterator
from typing import Any

from app.cli import faults, reports, terminal
from app.cli.engines import Engine, Report
from app.cli.faults import Exit
from app.cli.options import CheckOptions, FitOptions
from app.cli.outputs import Output, outputs_of
from app.cli.request import Request, read_request, validated
from bayesd.errors import BayesdError
from bayesd.progress import Monitor, Progress
from bayesd.schemas.problems import Code, library_problem
from worker.problems import ProblemError, out_of_memory, refusal
from worker.specs import SummarySpec
from worker.threads import ONE_THREAD


def run(options: CheckOptions) -> Exit:
    os.environ.update(ONE_THREAD)  # As in a worker, and before NumPy loads.
    request = None
    try:
        with _as_problems():
            request = read_request(options)
            return _fit(request, options) if isinstance(options, FitOptions) else _check(request, options)
    except ProblemError as error:
        if options.json:
            _print_json({"status": "failed", "error": error.problem.model_dump(mode="json")})
        console = terminal.console(stderr=True)
        faults.show(console, error, request.listing if request else lambda _: None)
        reports.show_lines(console, "Note", request.notes if request else [])  # They may say why a name is absent.
        return faults.exit_for(error.problem)
    except KeyboardInterrupt as interruption:
        message = " ".join(["bayesd: Interrupted.", *getattr(interruption, "__notes__", [])])
        terminal.console(stderr=True).print(terminal.plain(message))
        return Exit.INTERRUPTED


def _check(request: Request, options: CheckOptions) -> Exit:
    with _watched() as monitor:
        report = _engine(request, options, monitor).check()
    report = report.model_copy(update={"notes": request.notes + report.notes})
    if options.json:
        _print_json(report.model_dump(mode="json"))
    else:
        reports.show_check(terminal.console(), report, with_code=request.spec.model.kind != "program")
    return Exit.RELIABLE


def _fit(request: Request, options: FitOptions) -> Exit:
    outputs = outputs_of(options)
    asked = {"vars": options.var or [], "prob": options.prob, "interval": "hdi" if options.hdi else "eti"}
    summary = validated(SummarySpec, asked)
    errors: list[ProblemError] = []  # A fit that took long is still shown if one of these steps fails.
    with _watched() as monitor:
        engine = _engine(request, options, monitor)
        report = engine.fit(with_propriety=options.json)
        report = report.model_copy(update={"notes": request.notes + report.notes})
        shown = SummarySpec()
        with _collected(errors):
            if summary != shown:
                rows = engine.summary(options.var or None, summary.prob, summary.interval)
                report, shown = report.model_copy(update={"summary": rows, "summary_complete": True}), summary
        for output in outputs:
            monitor(Progress("saving", 0))
            with _collected(errors):
                _save(engine, output, shown.vars or None)
    if options.json:
        first = errors[0].problem.model_dump(mode="json") if errors else None
        _print_json(report.model_dump(mode="json") | {"error": first})
    else:
        _show_fit(report, shown)
    for error in errors:
        faults.show(terminal.console(stderr=True), error, request.listing)
    if errors:
        return faults.exit_for(errors[0].problem)
    return Exit.RELIABLE if report.diagnostics.reliable else Exit.UNRELIABLE


def _engine(request: Request, options: CheckOptions, monitor: Monitor) -> Engine:
    if options.url is None:
        from app.cli.local import Local

        return Local(request, monitor)
    from app.cli.remote import Remote

    return Remote(request, monitor, options.url)


def _save(engine: Engine, output: Output, vars: list[str] | None) -> None:
    try:
        if output.plot is None:
            engine.save_draws(output.path, vars)
        else:
            output.path.write_bytes(engine.plot(output.plot, vars, output.picture_format))
    except OSError as error:
        raise refusal(Code.INTERNAL, f"Cannot write {output.path}: {error.strerror}.") from None


def _show_fit(report: Report, shown: SummarySpec) -> None:
    console = terminal.console()
    if report.summary:
        reports.show_summary(console, report.summary, shown.prob, shown.interval == "hdi")
        if not report.summary_complete:
            console.print(f"These are the first {len(report.summary)} rows. Name others with --var.")
        console.print()
    reports.show_details(console, report.details)
    reports.show_lines(console, "Note", report.notes)
    reports.show_verdict(console, report.method, report.diagnostics)
    if report.id:  # On standard error, so that the output is the same wherever the fit ran.
        reports.show_lines(terminal.console(stderr=True), "Fit", [report.id], "dim")


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2))  # In ASCII, so that no label can hold a terminal's control character.


@contextlib.contextmanager
def _watched() -> Iterator[Monitor]:
    """A progress bar, under which SIGTERM acts as Ctrl-C does."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def monitor(progress: Progress) -> None:
        if interrupted:  # The first exception is lost if it is raised within a callback from LLVM.
            raise KeyboardInterrupt
        show(progress)

    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, interrupt))
        show = stack.enter_context(terminal.progress_bar())
        yield monitor


@contextlib.contextmanager
def _as_problems() -> Iterator[None]:
    """Whatever went wrong, here or on a service, as the problem that the service would report."""
    try:
        yield
    except BayesdError as error:
        raise ProblemError(getattr(error, "problem", None) or library_problem(error)) from None
    except MemoryError:
        raise ProblemError(out_of_memory("this machine has")) from None


@contextlib.contextmanager
def _collected(errors: list[ProblemError]) -> Iterator[None]:
    try:
        with _as_problems():
            yield
    except ProblemError as error:
        errors.append(error)
