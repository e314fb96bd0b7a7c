"""A request -> what it asks for: a response, a family, and the terms of each parameter's predictor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bayesd.errors import InputError, suggestion
from bayesd.formula.computing import columns_in
from bayesd.formula.families import FAMILIES, Family
from bayesd.formula.parsing import Arguments, identity, parse, spell, split, word_of
from bayesd.formula.spec import Formula
from bayesd.formula.terms import Terms, is_call, read_terms
from bayesd.language.syntax import Call, Name, Named, Node

ADDITIONS = {"trials": "x", "cens": "x y2", "trunc": "lb ub", "weights": "x scale", "se": "x sigma"}
SYNONYMS = {"normal": "gaussian", "student_t": "student", "negative_binomial": "negbinomial"}
MAIN = "model.formula"


@contextmanager
def in_field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.field = error.field or name
        raise


@dataclass(frozen=True)
class Predictor:
    terms: Terms
    field: str  # Where in the request it was written.


@dataclass
class Description:
    response: Node
    additions: dict[str, Arguments]
    family_name: str
    link: str
    curve: Node | None = None  # The right side of a non-linear formula.
    predictors: dict[str, Predictor] = field(default_factory=dict)  # `mu`, and any others that have a formula.
    fixed: dict[str, str] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    def response_columns(self) -> list[str]:
        sides = [self.response, *(addition.call for addition in self.additions.values())]
        return [name for side in sides for name in columns_in(side)]

    def covariates(self) -> list[str]:
        """The columns that a non-linear formula reads itself."""
        return [name for name in columns_in(self.curve) if name not in self.predictors] if self.curve else []

    def columns(self) -> list[str]:
        read = [name for predictor in self.predictors.values() for name in predictor.terms.columns()]
        return list(dict.fromkeys([*self.response_columns(), *self.covariates(), *read]))


def describe(spec: Formula, columns: Sequence[str]) -> Description:
    others = []
    for k, text in enumerate(spec.formulas):
        with in_field(f"model.formulas.{k}"):
            others.append((parse(text, "argument"), f"model.formulas.{k}"))
    with in_field(MAIN):
        main, nonlinear = parse(spec.formula), spec.nonlinear
        if isinstance(main, Call) and main.function in ("bf", "brmsformula") and main.arguments:
            options = [node for node in main.arguments if isinstance(node, Named) and node.name == "nl"]
            nonlinear |= Arguments(Call(main.place, "bf", tuple(options)), "nl", 0).flag("nl", False)
            others = [(node, MAIN) for node in main.arguments[1:] if node not in options] + others
            main = main.arguments[0]
        left, right = _sides(main, "response ~ terms")
        described = Description(*_response(left), *_family(spec))
        unused = [name for name in columns if name not in described.response_columns()]
        if nonlinear:
            described.curve = right
        else:
            described.predictors["mu"] = Predictor(read_terms(right, unused), MAIN)
    for node, where in others:
        with in_field(where):
            _add_formula(described, node, where, unused)
    for predictor in described.predictors.values():
        if any(identity(x) == identity(described.response) for term in predictor.terms.population for x in term):
            raise InputError(
                f"The response `{spell(described.response)}` cannot predict itself.", field=predictor.field
            )
    return described


def _sides(node: Node, form: str) -> Sequence[Node]:
    if len(sides := split(node, "~")) != 2:
        raise InputError(f"A formula is written `{form}`, and `{spell(node)}` is not.", node.place)
    return sides


def _response(left: Node) -> tuple[Node, dict[str, Arguments]]:
    response, *rest = split(left, "|")
    if is_call(response, "cbind", "mvbind", "Surv"):
        raise InputError(
            f"The response `{spell(response)}` is not supported: a model has one response column. Write"
            " `successes | trials(n)` for a binomial, and `time | cens(censored)` for survival times.",
            response.place,
        )
    additions: dict[str, Arguments] = {}
    for node in (node for part in rest for node in split(part, "+")):
        name = node.function.removeprefix("resp_") if isinstance(node, Call) else spell(node)
        if not isinstance(node, Call) or name not in ADDITIONS:
            message = f"The addition `{name}` is not supported. These are: {', '.join(ADDITIONS)}."
            raise InputError(message, node.place)
        if name in additions:
            raise InputError(f"The addition `{name}` is given twice.", node.place)
        additions[name] = Arguments(node, ADDITIONS[name], required=int(name != "trunc"))
    return response, additions


def _family(spec: Formula) -> tuple[str, str]:
    """`binomial`, or as R writes it, `binomial(link = "probit")`."""
    name, link = spec.family.partition("(")[0].strip().lower(), spec.link
    name = SYNONYMS.get(name, name)
    if name not in FAMILIES:
        hint = suggestion(name, FAMILIES) + f" These are: {', '.join(FAMILIES)}."
        raise InputError(f"The family `{spec.family}` is not supported.{hint}", field="model.family")
    with in_field("model.family"):
        call = parse(spec.family)
        if not isinstance(call, Call | Name):
            raise InputError(f"`{spec.family}` is not one family.")
        if isinstance(call, Call) and (inner := Arguments(call, "link", 0).get("link")):
            if link not in (None, word_of(inner)):
                raise InputError(f"The link is given both as `{word_of(inner)}` and as `{link}`.")
            link = word_of(inner)
    links = FAMILIES[name].links
    if link is not None and link not in links:
        raise InputError(f"The family `{name}` has no link `{link}`. It has {', '.join(links)}.", field="model.link")
    return name, link or links[0]


def _add_formula(described: Description, node: Node, where: str, unused: Sequence[str]) -> None:
    own = [parameter.name for parameter in described.family.parameters]
    in_curve = set(columns_in(described.curve)) if described.curve else set()
    if isinstance(node, Named):
        names, right = [node.name], node.value
    else:
        left, right = _sides(node, "parameter ~ terms")
        names = list(map(spell, split(left, "+")))
    for name in names:
        if name in described.predictors or name in described.fixed:
            raise InputError(f"`{name}` has two formulas.", node.place)
        is_category = described.family.outcomes == "categorical" and name.startswith("mu")
        if name not in own and (isinstance(node, Named) or not (name in in_curve or is_category)):
            known = f"has only {', '.join(own)}" if own else "has none but its mean"
            hint = "the non-linear formula does not use it" if in_curve else "`nonlinear` is not set"
            message = f"`{name}` is not a parameter: the family `{described.family_name}` {known}, and {hint}."
            raise InputError(message + suggestion(name, [*own, *in_curve]), node.place)
        if name in in_curve and (name in own or name == "mu" or not name.replace(".", "").isidentifier()):
            raise InputError(f"`{name}` cannot be the name of a non-linear parameter. Choose another.", node.place)
        if isinstance(node, Named):
            described.fixed[name] = spell(right)
        else:
            described.predictors[name] = Predictor(read_terms(right, unused), where)
