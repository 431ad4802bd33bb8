"""The comparison as one HTML page and as Markdown, with each table as a CSV beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tabprobe.comparison import protocols, robust_accuracy, significance, tables
from tabprobe.comparison.curves import draw_curves
from tabprobe.comparison.figures import draw_figures
from tabprobe.comparison.labelling import relabelled
from tabprobe.comparison.runs import Run, as_table, grouped
from tabprobe.report.sheets import cells, literal, markdown, write_csv
from tabprobe.report.templates import embedded, render

PAGE = "comparison.html"
LEGEND = (
    "Runs that differ in nothing but the seed are pooled as mean ± standard deviation, with a "
    "share's deviation in percentage points. For a single run, brackets hold a 95% interval."
)
NOTES = {
    "cautions": "What the runs warned of. Where it applied to several seeds, the first is quoted.",
    "table2_success": "The share of attacked rows that were evaded at any size that was searched.",
    "table3_queries": "Distances are in each run's own norm, over the rows that it evaded.",
    "minimum": "1 is the best that an attack can do. A row that was not evaded is infinitely far.",
    "tests": "Each test is on the rows of one seed. Distances are paired where both evaded.",
}


@dataclass(frozen=True)
class Section:
    """A part of the document.

    Args:
        name: The name of its CSV file, and its anchor in the page.
        heading: Its title.
        table: Its table, which may be empty.
        text: Paragraphs that say how to read it.
        figures: Image files, each with its caption.
    """

    name: str
    heading: str
    table: pd.DataFrame
    text: Sequence[str] = ()
    figures: Sequence[tuple[Path, str]] = ()


def write_comparison(
    runs: list[Run], thresholds: list[float] | None, folder: Path, epsilon: Sequence[float] = ()
) -> dict[str, str]:
    """Write the documents, and give each table's Markdown by name. Empty tables are left out.

    Args:
        runs: The runs to compare, from the oldest to the newest.
        thresholds: The distances above which a pair is a hard case; by default, upper quantiles.
        folder: Where to write.
        epsilon: The sizes at which to give robust accuracy; by default the runs' own.
    """
    runs = relabelled(runs)
    sections = [
        *_headlines(runs, epsilon, folder),
        *_tables(runs, thresholds),
        *_figures(runs, folder),
    ]
    sections = [section for section in sections if len(section.table) or section.figures]
    with_tables = {section.name: section for section in sections if len(section.table)}
    for name, section in with_tables.items():
        write_csv(section.table, folder / f"{name}.csv")
    write_csv(pd.DataFrame(robust_accuracy.by_seed(runs, epsilon)), folder / "by_seed.csv")
    (folder / "comparison.md").write_text("\n\n".join(_markdown(sections)) + "\n", "utf-8")
    (folder / PAGE).write_text(_page(runs, sections), "utf-8")
    return {name: f"## {s.heading}\n\n{markdown(s.table)}\n" for name, s in with_tables.items()}


def _data_sets(runs: list[Run]) -> Iterator[tuple[str, str, list[Run]]]:
    """Each one's label, the ending of its files' names, and its runs."""
    for position, (labels, own) in enumerate(grouped(runs, "dataset"), 1):
        label = labels["dataset"]
        yield label, "_".join([str(position), *re.findall(r"\w+", label[:40])]), own


def _headlines(runs: list[Run], epsilon: Sequence[float], folder: Path) -> Iterator[Section]:
    for label, ending, own in _data_sets(runs):
        sizes = robust_accuracy.sizes_for(own, epsilon)
        table = as_table(robust_accuracy.table(own, sizes))
        is_loose = table.map(lambda cell: str(cell).endswith(robust_accuracy.LOOSE)).any(axis=None)
        yield Section(
            f"robust_accuracy_{ending}",
            f"Robust accuracy on {label}, with ε as {robust_accuracy.unit(own[0])}",
            table,
            [robust_accuracy.EXPLANATION, *[robust_accuracy.FOOTNOTE] * bool(is_loose)],
            list(draw_curves(own, sizes, folder, ending)),
        )


def _tables(runs: list[Run], thresholds: list[float] | None) -> Iterator[Section]:
    parts = {
        "cautions": ("Cautions", tables.cautions(runs)),
        "table1_models": ("Table 1: the models on the test rows", tables.models(runs)),
        "table2_success": ("Table 2: success", tables.success(runs)),
        "table3_queries": ("Table 3: queries, distance and effort", tables.effort(runs)),
        "table4_shap": ("Table 4: the SHAP range rule", tables.shap_rule(runs)),
        "detectors": ("Detectors", tables.detectors(runs)),
        "minimum": ("Distance over the proven lower bound", tables.over_minimum(runs)),
        "tests": ("Paired tests between attacks, Holm-corrected", significance.paired_tests(runs)),
        "budgets": ("Success and median distance by budget", protocols.budgets(runs)),
        "defenses": ("Defences, under the strongest attack run", protocols.defenses(runs)),
        "hard_cases": ("Pairs ending above each distance", protocols.hard_cases(runs, thresholds)),
        "start_sensitivity": ("Distance over starting points", protocols.start_sensitivity(runs)),
    }
    for name, (heading, records) in parts.items():
        yield Section(name, heading, as_table(records), [NOTES[name]] if name in NOTES else [])


def _figures(runs: list[Run], folder: Path) -> Iterator[Section]:
    for label, ending, own in _data_sets(runs):
        figures = list(draw_figures(own, folder, ending))
        yield Section(f"figures_{ending}", f"Figures for {label}", pd.DataFrame(), (), figures)


def _markdown(sections: list[Section]) -> Iterator[str]:
    yield from ("# Comparison", LEGEND)
    for section in sections:
        yield from (f"## {literal(section.heading)}", *section.text)
        if len(section.table):
            yield markdown(section.table)
        yield from (f"![{path.stem}]({path.name})\n\n{text}" for path, text in section.figures)


def _page(runs: list[Run], sections: list[Section]) -> str:
    return render(
        f"{PAGE}.j2",
        "tabprobe.comparison",
        runs=len(runs),
        seeds=sorted({int(run.labels["seed"]) for run in runs}),
        legend=LEGEND,
        sections=sections,
        cells=cells,
        encoded=embedded,
    )
