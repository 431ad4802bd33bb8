"""A finished run in the terminal."""

from textwrap import shorten

from tabprobe.report import baseline, detection, verdict, wording
from tabprobe.report.epsilon import epsilon_table
from tabprobe.report.hardening import hardening_sentences, hardening_table
from tabprobe.report.terminal import say, show_table
from tabprobe.results.checks import CONSTANT, RANDOM
from tabprobe.results.result import Result


def show_result(result: Result, title: str, notes: list[str]) -> None:
    """Print the tables, and last the verdict, which is then what stays on the screen.

    Args:
        result: The evaluation to show.
        title: The run's name.
        notes: What was assumed, and what was done to the data.
    """
    say(f"\n{title}", style="bold")
    show_table(wording.summary(result).items())
    tables = [verdict.size_table(result), epsilon_table(result), *detection.short_tables(result)]
    for table in filter(None, tables):
        show_table((row.values() for row in table), list(table[0]))
    say(*(shorten(note, 200, placeholder="…") for note in notes), "", style="dim")
    say(*verdict.headlines(result), style="bold")
    say(*verdict.as_lines(verdict.findings(result, result.weak_spots)))
    if paired := result.baseline:
        say(f"\nAgainst the baseline {paired.name}", style="bold")
        if table := baseline.size_table(result):
            show_table((row.values() for row in table), list(table[0]))
        say(baseline.headline(result), style="bold")
        say(*baseline.details(result))
    if comparison := hardening_table(result):
        say("\nBefore and after hardening", style="bold")
        show_table((row.values() for row in comparison), list(comparison[0]))
        say(*hardening_sentences(result))
    skipped = [check for check in result.checks if check.state == "skipped"]
    about_model = (check for check in skipped if check.name in (CONSTANT, RANDOM))
    say(*(f"{check.name}: not checked. {check.detail}" for check in about_model))
    say(*(f"Caution: {warning}" for warning in result.warnings), style="yellow")
