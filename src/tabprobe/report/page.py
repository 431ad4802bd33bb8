"""report.html: one self-contained page. The template escapes every value."""

from collections.abc import Sequence
from pathlib import Path

from tabprobe.defenses.guard import Guard
from tabprobe.report import baseline, detection, terms, threat_model, verdict, weak_spots, wording
from tabprobe.report.epsilon import epsilon_table
from tabprobe.report.examples import example_edits
from tabprobe.report.hardening import hardening_sentences, hardening_table
from tabprobe.report.templates import embedded, render
from tabprobe.results.result import Result
from tabprobe.results.unused_columns import find_unused_columns
from tabprobe.results.weak_spots.study import WeakSpots


def write_report(
    result: Result, path: Path, plots: Sequence[Path], notes: Sequence[str], gate: str | None
) -> None:
    """Write the page.

    Args:
        result: The evaluation to show.
        path: The file to write.
        plots: The images to embed, as `draw_plots` gave them.
        notes: What was assumed, and what was done to the data.
        gate: The gate's verdict, if there is one.
    """
    schema, spots = result.schema, result.weak_spots
    unused_columns = find_unused_columns(result)
    unused_notes = tuple(f"Column {name!r} " for name in unused_columns)
    examples = list(example_edits(result, unused_columns))  # Their queries are counted.
    page = render(
        "report.html.j2",
        title=result.setup.title,
        settings=result.setup.labels | {"norm": result.norm, "seed": result.setup.seed},
        gate=gate,
        baseline=baseline.section(result),
        headlines=verdict.headlines(result),
        findings=verdict.findings(result, spots),
        by_size=verdict.size_table(result),
        at_epsilon=epsilon_table(result),
        weak=spots and _weak_spots(result, spots),
        typical=list(wording.typical_evasion(result)),
        warnings=result.warnings,
        checks=result.checks,
        summary=wording.summary(result),
        detectors=detection.direction_tables(result),
        pooled=detection.pooled_table(result),
        is_image=bool(schema.shape),
        detector_names=result.detector_names,
        is_guarded=isinstance(result.model, Guard),
        examples=examples,
        columns=[
            row for row in threat_model.columns(schema) if row["Column"] not in unused_columns
        ],
        threat=list(threat_model.overview(result)),
        holds=None if result.has_classes else terms.what_holds(result),
        in_money=result.norm == "cost",
        rules=list(schema.rules),
        groups=[
            (kind, list(map(str, schema.names[list(group)])))
            for kind, groups in (("Exactly", schema.one_hot), ("At most", schema.at_most_one))
            for group in groups
        ],
        hardening=hardening_table(result),
        hardening_sentences=hardening_sentences(result),
        notes=[note for note in notes if not note.startswith(unused_notes)],
        plots={plot.stem: embedded(plot) for plot in plots},
    )
    path.write_text(page, "utf-8")


def _weak_spots(result: Result, spots: WeakSpots) -> dict[str, object]:
    return {
        "tried": spots.tried,
        "is_pooled": len(result.directions) > 1,
        "edits": weak_spots.edit_tables(result, spots),
        "columns": weak_spots.column_table(result, spots),
        "verified": weak_spots.verified_table(result, spots),
    }
