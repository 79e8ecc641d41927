"""Takes some uploads' rows out of the metrics. This is the only change that a published file ever sees."""

from collections import Counter
from collections.abc import Callable
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from steadyreel.errors import SteadyreelError
from steadyreel.store.metrics.files import pending_files, published_files
from steadyreel.store.metrics.writer import write_table
from steadyreel.store.places import Place

_NAMING_COLUMNS = ["source", "original", "reason"]


def erase_rows(
    output: Place, is_erased: Callable[[str], bool], dry_run: bool = False, *, reword: Callable[[str], str] = str
) -> Counter[str]:
    """Erases the rows whose `source` or `original`, as stored, `is_erased`, and counts them by that name.

    `reword` is applied to the `reason` of the rows that stay. Each file is replaced in one step, so this can be killed
    and repeated. A damaged file raises, once the others are done.
    """
    is_erased, reword = cache(is_erased), cache(reword)
    counts, seen, damaged = Counter[str](), set[str](), []
    # A run may move rows to a new file meanwhile.
    while unseen := [each.url for each in (*pending_files(output), *published_files(output)) if each.url not in seen]:
        seen.update(unseen)
        for url in unseen:
            try:
                counts += _erase_in(Place(url), is_erased, reword, dry_run)
            except FileNotFoundError:
                continue
            except (pa.ArrowException, OSError, KeyError) as error:
                damaged.append(f"{url} ({error})")
    if damaged and not dry_run:
        raise SteadyreelError(f"cannot erase rows in {', '.join(damaged)}: remove or restore it, and try again")
    return counts


def _erase_in(
    place: Place, is_erased: Callable[[str], bool], reword: Callable[[str], str], dry_run: bool
) -> Counter[str]:
    with place.open() as stream:
        file = pq.ParquetFile(stream)
        sources, originals, reasons = map(file.read(_NAMING_COLUMNS).to_pydict().__getitem__, _NAMING_COLUMNS)
        erased_as = [
            source if is_erased(source) else original if original and is_erased(original) else None
            for source, original in zip(sources, originals, strict=True)
        ]
        reworded = [reason and reword(reason) for reason in reasons]
        if not dry_run and (any(erased_as) or reworded != reasons):
            table = file.read()
            table = table.set_column(table.column_names.index("reason"), "reason", pa.array(reworded, pa.string()))
            write_table(place, table.filter([name is None for name in erased_as]))
    return Counter(filter(None, erased_as))
