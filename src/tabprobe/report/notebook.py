"""A result's short display in a notebook."""

from tabprobe.report import baseline, verdict
from tabprobe.report.epsilon import epsilon_table
from tabprobe.report.templates import render
from tabprobe.results.result import Result


def display(result: Result) -> str:
    """The verdict and its tables as HTML. Showing a result never asks the model anything."""
    return render(
        "notebook.html.j2",
        headlines=[*verdict.headlines(result), *filter(None, [baseline.headline(result)])],
        findings=verdict.findings(result, vars(result).get("weak_spots")),
        warnings=result.warnings,
        tables=[verdict.size_table(result), epsilon_table(result), baseline.size_table(result)],
    )
