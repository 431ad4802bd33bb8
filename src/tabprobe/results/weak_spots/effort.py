"""How much work the weak spots may take, so that they never cost a multiple of the attack."""

from tabprobe.models.inspection.kinds import is_function
from tabprobe.models.model import Model
from tabprobe.results.weak_spots.verifying import MAX_VERIFIED

MAX_ROWS = 2_000
MIN_EDITS = 64
MAX_CELLS = 2**26
COMPILED_EDITS, CALLED_EDITS = 1_024, 200
COMPILED_QUERIES, LIBRARY_QUERIES = 3_000_000, 300_000


def edits_per_row(model: Model, budget: int, cells: int) -> int:
    """How many single edits to try on each row.

    Args:
        model: The model under attack.
        budget: The attack's queries per row.
        cells: The number of rows times the number of columns.
    """
    if model.confirmations:  # One answer of a random model says little.
        return 0
    most = COMPILED_EDITS if model.responder else _called_edits(budget)
    most = most if _is_dear(model) else max(most, MIN_EDITS)
    return min(most, max(MIN_EDITS, MAX_CELLS // cells))


def affordable_queries(model: Model) -> int:
    """As many as the model answers in about a second, so that a quick attack follows every row."""
    if _is_dear(model):
        return 0
    return COMPILED_QUERIES if model.responder else LIBRARY_QUERIES


def rows_to_follow(attacked: int, affordable_searches: float = 0) -> int:
    """How many evaded rows to attack again. Each takes at most MAX_VERIFIED searches.

    Args:
        attacked: The number of rows that the run attacked.
        affordable_searches: How many searches are too quick to matter.
    """
    affordable = int(affordable_searches / MAX_VERIFIED)
    return max(attacked // 6, min(10, attacked // 3), affordable, 1)


def most_queries(attacked: int, budget: int, draws: int) -> int:
    """The most rows that the weak spots send to a function or an endpoint.

    Args:
        attacked: The number of rows that the run attacks.
        budget: The attack's queries per row.
        draws: How often the final check asks about one row.
    """
    attacked = min(attacked, MAX_ROWS)
    tried = attacked * _called_edits(budget) * (draws == 1)
    return 2 * tried + MAX_VERIFIED * rows_to_follow(attacked) * (budget + 2 * draws)


def _called_edits(budget: int) -> int:
    return min(CALLED_EDITS, budget // 10)


def _is_dear(model: Model) -> bool:
    return is_function(model.classifier.original) or model.traits.wrapped
