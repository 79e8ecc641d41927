"""Where the engine keeps its own files in OUTPUT."""

from urllib.parse import quote

from steadyreel.corpus.contract import Stage
from steadyreel.store.places import Place

LEDGER_FOLDER = "ledger"
RUNS_FOLDER = "runs"
LABELS_FOLDER = "labels"
STAGING_FOLDER = ".staging"
TOMBSTONES_FOLDER = ".tombstones"
RESULT_FOLDERS = ("videos", "motion")
"""Each holds an upload's result under the upload's name and one more extension."""


def ledger_folder(output: Place, stage: Stage) -> Place:
    return output / LEDGER_FOLDER / _key(stage)


def label_prefix(label: str | None) -> str:
    """What the names of a label's results start with."""
    return "" if label is None else f"{LABELS_FOLDER}/{quote(label, safe='')}/"


def summary_file(output: Place, run_id: str) -> Place:
    return output / RUNS_FOLDER / f"{run_id}.json"


def latest_summary_file(output: Place, stage: Stage) -> Place:
    return output / RUNS_FOLDER / f"latest-{_key(stage)}.json"


def stays_inside(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/"))


def remove_result(output: Place, name: str) -> None:
    """Removes a file, and the folders that this leaves empty: their names are the uploader's too."""
    if stays_inside(name):
        (output / name).remove()
        (output / name).parent.remove_empty_folders(within=output / name.partition("/")[0])


def _key(stage: Stage) -> str:
    return stage.name if stage.label is None else f"{stage.name}-{quote(stage.label, safe='')}"
