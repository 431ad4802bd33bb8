"""Robust accuracy at the sizes that the user asked for, for the terminal and the report."""

from tabprobe.report import terms
from tabprobe.report.numbers import exact, money, rate
from tabprobe.results.result import Result


def epsilon_table(result: Result) -> list[dict[str, str]]:
    """A table row for each size in `result.epsilon`, by column heading.

    Args:
        result: The evaluation to show.
    """
    holds = f"{terms.what_holds(result).capitalize()} that hold"
    headings = {"robust_accuracy": "Robust accuracy" if result.has_classes else holds}
    if result.accuracy.has_proofs:
        headings["certified_accuracy"] = "Certified" if result.has_classes else "Proven to hold"
    return [
        {terms.size_axis(result): _size(result, line["epsilon"])}
        | {
            f"{heading} (95% interval)": "not searched"
            if line["epsilon"] > result.searched_within
            else rate(line, name)
            for name, heading in headings.items()
        }
        for line in result.at_epsilon.to_dict("records")
    ]


def _size(result: Result, size: float) -> str:
    in_money = result.norm == "cost"
    return f"up to {money(size, result.schema.currency) if in_money else exact(size)}"
