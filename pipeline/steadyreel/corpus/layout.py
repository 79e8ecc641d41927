"""Where the engine keeps its own files in OUTPUT."""

from urllib.parse import quote

from steadyreel.corpus.contract import Stage
from steadyreel.store.places import Place

LEDGER_FOLDER = "ledger"
RUNS_FOLDER = "runs"
STAGING_FOLDER = ".staging"


def ledger_folder(output: Place, stage: Stage) -> Place:
    return output / LEDGER_FOLDER / _key(stage)


def summary_file(output: Place, run_id: str) -> Place:
    return output / RUNS_FOLDER / f"{run_id}.json"


def latest_summary_file(output: Place, stage: Stage) -> Place:
    return output / RUNS_FOLDER / f"latest-{_key(stage)}.json"


def _key(stage: Stage) -> str:
    return stage.name if stage.label is None else f"{stage.name}-{quote(stage.label, safe='')}"
