"""task=schema: write a first draft of a table's threat model."""

from tabprobe.app.job import Job
from tabprobe.app.workspace import Workspace
from tabprobe.base.output_directory import SCHEMA_DRAFT, replace_files
from tabprobe.data.labels import read_labelled
from tabprobe.report import terminal
from tabprobe.schema.draft import draft_schema


def run(job: Job) -> None:
    workspace = Workspace(job.settings)
    table, _, log = read_labelled(workspace.files, workspace.reading, workspace.as_is)
    with replace_files(job.folder, "schema") as staging_directory:
        (staging_directory / SCHEMA_DRAFT).write_text(draft_schema(table.frame), "utf-8")
    path = job.folder / SCHEMA_DRAFT
    terminal.say(*log, f"Wrote {path}", f"Edit it, then add dataset.schema={path} to your command.")
