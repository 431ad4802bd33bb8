"""A run's main figures, for the terminal and the report alike."""

import math
from collections.abc import Callable, Iterator

from tabprobe.base.errors import listed
from tabprobe.report import sizes, terms, threat_model
from tabprobe.report.numbers import counted, money, number, percent, rate
from tabprobe.results.result import Result
from tabprobe.schema.distance import NORM_NAMES


def typical_evasion(result: Result) -> Iterator[str]:
    """What the evasions of all sizes are like, if there are any."""
    metrics, evaded = result.metrics, result.rows[result.rows["success"]]
    if not len(evaded):
        return
    least, most = (terms.size(result, own) for own in evaded[result.norm].agg(["min", "max"]))
    middle, measure = terms.size(result, metrics[f"{result.norm}_median"]), terms.measure(result)
    changed = f"{metrics['l0_median']:g} of {len(result.schema.features):,}"
    yield (
        f"Over all {counted(len(evaded), 'evasion')}, the {measure} runs from {least} to {most}, "
        f"with a median of {middle}. The median evasion changes {changed} "
        f"{'pixel values' if result.schema.shape else 'columns'}"
        f"{', counting those that follow others' * bool(result.schema.dependents)}."
    )
    yield from threat_model.blanks(result)


def renamed_classes(result: Result) -> Iterator[str]:
    """A note on the names that stand for labels, since the tables keep the labels."""
    names = {str(label): terms.class_name(result, label) for label in result.model.classes}
    if pairs := [f"{label} is called {name}" for label, name in names.items() if label != name]:
        yield f"In the report, label {listed(pairs)}."


def summary(result: Result) -> dict[str, str]:
    """The main figures, by their headings."""
    m, currency = result.metrics, result.schema.currency
    lines = {
        **_model_figures(m),
        "Rows attacked": f"{m['attacked_rows']:,.0f}",
        f"Evaded {sizes.limit(result, result.searched_within)}": rate(m, "success_rate"),
        **(
            {"Median cost of an evasion": money(m["cost_median"], currency)}
            if "cost_median" in m
            else {}
        ),
        "Median L0 / L1 / L2 / L∞": " / ".join(
            number(m[f"{norm}_median"]) for norm in NORM_NAMES if norm != "cost"
        ),
        "Queries per row": number(m["queries_mean"]),
        "Rows sent to the model": _rows_sent(m),
        "Time per row": f"{number(m.get('seconds_per_row', math.nan) * 1000)} ms",
    }
    if m["model/refused_rate"]:
        lines["Benign rows refused"] = percent(m["model/refused_rate"])
    if "lower_bound_median" in m:
        bound = m["lower_bound_median"]
        none = "no edit at all evades the median row"
        lines["Median lower bound"] = none if bound == float("inf") else terms.size(result, bound)
    if "overall_success_rate" in m:
        lines["Surrogate / transfer / overall"] = " / ".join(
            percent(m[f"{kind}_success_rate"]) for kind in ("surrogate", "transfer", "overall")
        )
    return lines


def _rows_sent(metrics: dict[str, float]) -> str:
    counts = {name.partition("/")[2]: n for name, n in metrics.items() if "rows_sent/" in name}
    parts = ", ".join(f"{part} {count:,.0f}" for part, count in counts.items() if count)
    return f"{metrics['rows_sent']:,.0f} ({parts})"


def _model_figures(metrics: dict[str, float]) -> dict[str, str]:
    """Those that the labels allow, which are none without labels."""
    figures: dict[str, tuple[Callable[[float], str], list[str]]] = {
        "Accuracy / balanced": (percent, ["accuracy", "balanced_accuracy"]),
        "ROC AUC of the score": (number, ["roc_auc"]),
        "R² / mean absolute error": (number, ["r2", "mean_absolute_error"]),
    }
    return {
        heading: " / ".join(show(metrics[f"model/{name}"]) for name in names)
        for heading, (show, names) in figures.items()
        if f"model/{names[0]}" in metrics
    }
