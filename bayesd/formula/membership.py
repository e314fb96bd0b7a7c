"""The right side of a group term, as it is written: `g`, `a:b`, `gr(g, ...)` or `mm(g1, g2, ...)`."""

from dataclasses import dataclass

from bayesd.formula.parsing import Arguments, identity, spell, split, word_of
from bayesd.language.syntax import Call, Name, Node

MOST_MEMBERS = 50


@dataclass(frozen=True)
class Membership:
    """Which groups a row belongs to, and how the groups' effects are related."""

    members: tuple[tuple[Node, ...], ...]  # For each of a row's groups, the columns that name it.
    weights: tuple[Node, ...] = ()  # One for each member, unless they count equally.
    scaled: bool = True  # Whether each row's weights are divided by their sum.
    by: Node | None = None  # Each of its levels has its own sds and correlations.
    covariance: str | None = None  # The name of a matrix in the data.

    @property
    def title(self) -> str:
        names = [":".join(map(spell, member)) for member in self.members]
        return "mm" * (len(names) > 1) + "".join(names)

    @property
    def key(self) -> tuple[tuple[str, ...], ...]:
        """Equal for the terms that have the same groups."""
        return tuple(tuple(map(identity, member)) for member in self.members)

    @property
    def options(self) -> tuple[object, ...]:
        return [*map(identity, self.weights)], self.scaled, self.by and identity(self.by), self.covariance

    @property
    def placing(self) -> tuple[Node, ...]:
        """What a row must give to get its effect."""
        return *(variable for member in self.members for variable in member), *self.weights

    @property
    def variables(self) -> tuple[Node, ...]:
        return (*self.placing, self.by) if self.by else self.placing


def read_membership(term: tuple[Node, ...]) -> tuple[Membership, bool, str | None]:
    """With whether it lets the coefficients be correlated, and its `id`."""
    call = term[0]
    if len(term) > 1 or not isinstance(call, Call) or call.function not in ("gr", "mm"):
        return Membership((term,)), True, None
    if call.function == "gr":
        arguments = Arguments(call, "group by cor id cov")
        members, weights = [arguments["group"]], tuple[Node, ...]()
    else:
        arguments = Arguments(call, "weights scale cor id cov", variadic=True)
        members, weights = arguments.columns, _weights(arguments)
    by, matrix, label = map(arguments.get, ("by", "cov", "id"))
    if matrix and not (isinstance(matrix, Name) and len(split(members[0], ":")) == 1):
        raise arguments.fault("takes the name of a matrix in the data for `cov`, with groups from one column.")
    if matrix and by:
        raise arguments.fault("takes `by` or `cov`, but not both.")
    parts = tuple(tuple(split(member, ":")) for member in members)
    membership = Membership(parts, weights, arguments.flag("scale", True), by, spell(matrix) if matrix else None)
    return membership, arguments.flag("cor", True), word_of(label) if label else None


def _weights(arguments: Arguments) -> tuple[Node, ...]:
    if not 2 <= (count := len(arguments.columns)) <= MOST_MEMBERS:
        raise arguments.fault(f"takes from 2 to {MOST_MEMBERS} grouping columns.")
    if (given := arguments.get("weights")) is None:
        return ()
    if not (isinstance(given, Call) and given.function == "cbind" and len(given.arguments) == count):
        raise arguments.fault(f"takes one weight for each of its {count} columns: `weights = cbind(w1, w2)`.")
    return tuple(given.arguments)
