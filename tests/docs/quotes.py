"""Whether output holds what a page quotes from it."""

import re
from decimal import Decimal

NUMBER = r"[-−]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
PIECE = re.compile(rf"{NUMBER}|\w+|[^\s\u2500-\u257f]")  # Spacing and the rules of a table do not count.
GAP = re.compile(r"…|\.\.\.")


def number(piece):
    return Decimal(piece.replace("−", "-")) if re.fullmatch(NUMBER, piece) else None


def agrees(quoted, printed):
    """A decimal may be off by one in the last digit that is quoted. A whole number is exact."""
    wanted, found = number(quoted), number(printed)
    if wanted is None or found is None:
        return quoted == printed
    exponent = wanted.as_tuple().exponent
    return abs(wanted - found) <= (Decimal(10) ** exponent if exponent else 0)


def holds(output, quote):
    """The quote may start and end anywhere in the output, and an ellipsis in it stands for anything."""
    printed, start = PIECE.findall(output), 0
    for part in GAP.split(quote):
        wanted = PIECE.findall(part)
        places = range(start, len(printed) - len(wanted) + 1)
        at = next((at for at in places if all(map(agrees, wanted, printed[at : at + len(wanted)]))), None)
        if at is None:
            return False
        start = at + len(wanted)
    return True
