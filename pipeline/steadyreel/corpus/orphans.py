"""Results whose source is gone: finding them in a whole listing, and removing them for --prune."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from steadyreel.corpus.contract import PRUNED, Corpus
from steadyreel.corpus.layout import remove_result
from steadyreel.corpus.listing import kind_of_non_video, safe_name
from steadyreel.corpus.recorder import Recorder
from steadyreel.errors import UsageError
from steadyreel.store.history import History, Record
from steadyreel.store.names import restored
from steadyreel.store.places import Place, in_parallel


@dataclass(frozen=True)
class Orphans:
    history: History
    rows: list[int]
    recorded: int
    """How many files of this INPUT the ledger holds, gone or not."""

    def records(self) -> list[Record]:
        return sorted(self.history.records(self.rows))

    def check_share(self, root: Place, max_share: float) -> None:
        if len(self.rows) > max_share * self.recorded:
            raise UsageError(
                f"--prune is refused: {len(self.rows):,} of the {self.recorded:,} files done from {root} are gone, "
                "as if a disk were unmounted. If they were really deleted, add --max-prune-share 1"
            )


def find_orphans(corpus: Corpus, history: History, is_seen: bytearray, elsewhere: set[int]) -> Orphans:
    """`is_seen`: by row, whether the listing held that name. `elsewhere`: the rows that `rows_outside` gave."""
    assert corpus.root is not None
    prefix, rows = (corpus.root / "").url, []
    unseen = {row: restored(name) for name, row in history.rows.items() if not is_seen[row]}
    for row, name in unseen.items():
        if row in elsewhere:  # another INPUT's, unless it is an odd S3 key, whose name differs from its path
            location = history.record(row).location if "%2" in name else ""
            if not location.startswith(prefix) or safe_name(location.removeprefix(prefix)) != name:
                continue
        if not kind_of_non_video(name) and corpus.blind_spots.keys().isdisjoint(_with_folders(name)):
            rows.append(row)
    # The result of a file that was copied here still serves the original.
    copies = [row for row in rows if history.table["moved_to"][row].as_py()] if history.has_moves else []
    still_there = in_parallel(lambda record: not _is_gone(record), history.records(copies))
    rows = sorted(set(rows) - {row for row, is_there in zip(copies, still_there, strict=True) if is_there})
    return Orphans(history, rows, recorded=len(rows) + is_seen.count(True))


def prune(orphans: Orphans, output: Place, recorder: Recorder) -> int:
    """Removes their files and records, and returns how many there were. After a kill, the rest are orphans again."""
    records = orphans.records()
    gone = [record for record, is_gone in zip(records, in_parallel(_is_gone, records), strict=True) if is_gone]
    # First they stop counting as done, or a source that came back after a kill would never get its video again.
    gone = [record.amended(version="", status=PRUNED) for record in gone]
    recorder.amend(gone)
    in_parallel(partial(remove_result, output), [name for record in gone for name in record.outputs])
    recorder.drop(gone)
    return len(gone)


def _is_gone(record: Record) -> bool:
    try:
        return not any(Place(url).stat() for url in {record.source, record.location})
    except OSError:
        return False


def _with_folders(name: str) -> Iterator[str]:
    return accumulate(name.split("/"), "{}/{}".format)
