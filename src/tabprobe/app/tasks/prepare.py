"""task=prepare: fetch a data set, and split and preprocess it."""

import shutil
from pathlib import Path

from tabprobe.app.job import Job
from tabprobe.app.workspace import Workspace
from tabprobe.base.locks import exclusive
from tabprobe.base.output_directory import replace_files
from tabprobe.report import terminal


def run(job: Job) -> None:
    workspace = Workspace(job.settings)
    name = job.settings["dataset"]["name"]
    if job.settings["task"]["fetch_only"]:
        folder = Path(job.settings["paths"]["artifacts"], "raw", name)
        with exclusive(folder), replace_files(folder, "raw", ["*"], back_up=True) as staging:
            for path in filter(Path.is_file, workspace.files):
                shutil.copyfile(path, staging / path.name)
        terminal.say(f"The raw files are in {folder}")
        return
    dataset = workspace.dataset
    sizes = ", ".join(f"{len(rows):,} {part}" for part, rows in dataset.parts.items())
    terminal.say(*dataset.log, f"{name}: {dataset.frame.shape[1]} columns; rows: {sizes}")
