"""The arguments of `bayesd check` and `bayesd fit`. The library's own records validate them."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

KEY_VARIABLE = "BAYESD_API_KEY"


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


Text = str | None
Texts = list[str] | None  # Of an option that may be repeated.
FILES = "A program or a JSON request, unless --formula or --template is given; then the data. Either may be - (stdin)."


@dataclass(frozen=True)
class CheckOptions:
    """Check a model against its data, and say what part each variable plays. Nothing is sampled."""

    files: Annotated[Texts, typer.Argument(metavar="[MODEL] [DATA]", help=FILES, show_default=False)] = None

    formula: Annotated[Texts, option("TEXT", 'As in brms: "y ~ x + (1 | g)". Repeat it for "sigma ~ x".')] = None
    family: Annotated[Text, option("NAME", "A formula's response distribution; gaussian by default.")] = None
    link: Annotated[Text, option("NAME", "A formula's link; the family's own by default.")] = None
    nonlinear: Annotated[bool, flag("--nonlinear", "The first formula is arithmetic on parameters.")] = False
    levels: Annotated[Texts, option("COLUMN=A,B", "Make a formula's column a factor with these levels.")] = None
    template: Annotated[Text, option("NAME", "A ready-made model, such as t_test.")] = None
    option_: Annotated[Texts, option("NAME=VALUE", "A template's option, or a field of a model.", "--option")] = None
    prior: Annotated[Texts, option("NAME=PRIOR", 'Such as "b=normal(0, 5)". A number fixes the value.')] = None
    set_: Annotated[Texts, option("NAME=JSON", "More data, such as n=91 or w=[1,2].", "--set")] = None

    format: Annotated[Text, option("NAME", "Of the data: csv, tsv, json, jsonl, parquet or xlsx.")] = None
    encoding: Annotated[Text, option("NAME", "Of the data, such as cp1252; utf-8 by default.")] = None
    delimiter: Annotated[Text, option("NAME", "comma, semicolon, tab, pipe or space.")] = None
    decimal: Annotated[Text, option("MARK", "A point or a comma.")] = None
    sheet: Annotated[Text, option("NAME", "The sheet of a workbook.")] = None
    header_row: Annotated[int | None, option("LINE", "The line of the names; 0 if there are none.")] = None
    last_row: Annotated[int | None, option("LINE", "The last line to read.")] = None
    text: Annotated[Texts, option("COLUMN", "A column to keep as text.")] = None
    missing: Annotated[Texts, option("TEXT", "Another way to write a missing value.")] = None

    method: Annotated[Text, option("NAME", "auto, exact, nuts, metropolis, smc, laplace or abc.")] = None
    prior_only: Annotated[bool, flag("--prior-only", "Ignore the observations.")] = False

    url: Annotated[Text, option("ADDRESS", f"Use this service, with the key in {KEY_VARIABLE}.")] = None
    json: Annotated[bool, flag("--json", "Print one JSON object, and nothing else.")] = False


@dataclass(frozen=True)
class FitOptions(CheckOptions):
    """Fit a model, in this process or on a service.

    Exits with 0 for a reliable fit, 1 for a failure, 2 for bad input, 3 for an unreliable fit, 4 if the service cannot
    be used, and 130 if interrupted.
    """

    chains: Annotated[int | None, option("N", "4 by default.")] = None
    draws: Annotated[int | None, option("N", "For each chain; by default, until the fit is reliable.")] = None
    warmup: Annotated[int | None, option("N", "By default, until it has settled.")] = None
    seed: Annotated[int | None, option("N", "By default, from the model and the data.")] = None
    max_seconds: Annotated[float | None, option("SECONDS", "Then stop with the draws in hand; 600 by default.")] = None
    target_accept: Annotated[float | None, option("P", "The sampler's acceptance target.")] = None
    init: Annotated[Texts, option("NAME=JSON", "A starting value.")] = None

    var: Annotated[Texts, option("NAME", "Show and save only this variable or element.")] = None
    prob: Annotated[float, option("P", "The mass of each interval; 0.95 by default.")] = 0.95
    hdi: Annotated[bool, flag("--hdi", "The shortest intervals, in place of equal-tailed ones.")] = False
    save_draws: Annotated[Texts, option("FILE", "Ending in .csv, .parquet, .json or .nc (for ArviZ).")] = None
    plot: Annotated[Texts, option("[KIND=]FILE", "Such as trace.png, or forest=effects.svg.")] = None
