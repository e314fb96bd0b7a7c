"""Sizes past which a request is refused, before anything large is allocated."""

PROGRAM_CHARACTERS = 100_000
NESTING = 100  # Depth of brackets, calls and loops.
AXES = 16
ELEMENTS = 100_000_000  # In any one variable or data array.
PARAMETERS = 1_000_000
OPERATIONS = 2_000_000_000  # Loop iterations in one evaluation of the density.
EXPRESSION_NODES = 200_000
CHAINS = 64
DRAWS = 1_000_000  # Per chain; the same for warm-up.
DRAW_VALUES = 250_000_000  # Elements x chains x draws held at once: 2 GB.
SUMMARY_ROWS = 1_000_000  # In one answer.
SECONDS = 86_400
