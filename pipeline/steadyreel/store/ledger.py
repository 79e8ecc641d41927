"""What is done: the latest record for each name, in Parquet segments under OUTPUT/ledger/.

Segments are never changed. Merging writes the new one before it removes the old, and only removes what it read, so a
run may be killed at any moment and several may write at once.
"""

import math
import uuid
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.store.history import SCHEMA, UNKNOWN_LIMITS, History, Record, latest_rows, table_of, text_array
from steadyreel.store.places import Entry, Place, in_parallel

LEDGER_VERSION = 2
MOST_SEGMENTS = 16
_VERSION_KEY = b"steadyreel.ledger_version"
_READS_BEFORE_GIVING_UP = 20

type _Segments = dict[Place, pa.Table]


class Ledger:
    def __init__(self, folder: Place) -> None:
        self.damaged: set[Place] = set()
        """The segments that could not be read, and were left out."""
        self._folder = folder
        self._own_segments: list[Place] = []

    def read(self, names: Sequence[str] | None = None) -> History:
        """The latest records of these names, or of all."""
        table = self.table()
        return History(table if names is None else table.filter(pc.is_in(table["name"], text_array(names))))

    def table(self) -> pa.Table:
        """Every record, superseded ones too."""
        return _joined(self._read_all())

    def append(self, records: Sequence[Record]) -> None:
        """Once this returns, the records are safe."""
        if records:
            self._own_segments.append(self._write(table_of(records)))
        if len(self._own_segments) > MOST_SEGMENTS:
            self._own_segments = self._merge(self._own_segments)

    def drop(self, names: Collection[str], sources: Collection[str] = (), until: float = math.inf) -> None:
        """Erases the records of these names and of these sources, but for those made after `until`."""
        is_clean = False
        while not is_clean:  # a run may merge a segment just before it is rewritten
            is_clean = True
            for segment, table in self._read_all().items():
                is_named = pc.or_(
                    pc.is_in(table["name"], text_array(names)), pc.is_in(table["source"], text_array(sources))
                )
                kept = table.filter(pc.invert(pc.and_(is_named, pc.less_equal(table["finished_at"], until))))
                if len(kept) < len(table):
                    is_clean = False
                    if len(kept):
                        self._write(kept)
                    segment.remove()

    def tidy(self) -> None:
        """Leave few segments behind, so that the next plan needs few requests."""
        if len(self._own_segments) > 1:
            self._own_segments = self._merge(self._own_segments)
        entries = sorted(self._list(), key=lambda entry: entry.size)
        if len(entries) > MOST_SEGMENTS:
            # A few small runs must not pay for rewriting a large ledger.
            while len(entries) > MOST_SEGMENTS // 2 + 2 and 2 * entries[-1].size > sum(e.size for e in entries):
                entries.pop()
            self._merge([Place(entry.url) for entry in entries])

    def _merge(self, places: list[Place]) -> list[Place]:
        try:
            segments = self._read(places)
        except FileNotFoundError:  # another run has merged some of them
            return []
        table = _joined(segments)
        merged = self._write(table.take(pa.array(sorted(latest_rows(table).values()), pa.int64())))
        for segment in segments:
            segment.remove()
        return [merged]

    def _list(self) -> list[Entry]:
        """Oldest first, so that a removal that is cut short uncovers no superseded record."""
        entries = (entry for entry in self._folder.list() if entry.name.endswith(".parquet") and entry.name[0] != ".")
        return sorted(entries, key=lambda entry: entry.modified)

    def _read_all(self) -> _Segments:
        for _ in range(_READS_BEFORE_GIVING_UP):
            try:
                return self._read([Place(entry.url) for entry in self._list()])
            except FileNotFoundError:  # another run has just merged them
                continue
        raise SteadyreelError(f"the ledger in {self._folder} keeps changing while it is read")

    def _read(self, places: list[Place]) -> _Segments:
        tables = dict(zip(places, in_parallel(_read_segment, places), strict=True))
        self.damaged |= {place for place, table in tables.items() if table is None}
        return {place: table for place, table in tables.items() if table is not None}

    def _write(self, table: pa.Table) -> Place:
        content = pa.BufferOutputStream()
        table = table.combine_chunks().replace_schema_metadata({_VERSION_KEY: str(LEDGER_VERSION)})
        shared = [field.name for field in SCHEMA if pa.types.is_dictionary(field.type)]
        pq.write_table(table, content, compression="zstd", use_dictionary=shared, write_page_checksum=True)
        segment = self._folder / f"{uuid.uuid4().hex}.parquet"
        segment.write_bytes(content.getvalue().to_pybytes())
        return segment


def _joined(segments: _Segments) -> pa.Table:
    return pa.concat_tables([pa.Table.from_batches([], SCHEMA), *segments.values()])


def _read_segment(segment: Place) -> pa.Table | None:
    content = segment.read_bytes()
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        version = int((file.schema_arrow.metadata or {})[_VERSION_KEY])
        if version > LEDGER_VERSION:
            raise UsageError(f"{segment} was written by a newer steadyreel: upgrade to use this OUTPUT")
        return (file.read() if version == LEDGER_VERSION else _from_version_1(file.read())).select(SCHEMA.names)
    except (pa.ArrowException, OSError, KeyError):
        return None


def _from_version_1(table: pa.Table) -> pa.Table:
    """It had two columns fewer, and wrote a byte that is not UTF-8 as \\xe9 where the metrics have \\udce9."""
    for column in ("name", "source"):
        if pc.any(pc.match_substring(table[column], "\\x")).as_py():
            escaped = pc.replace_substring_regex(table[column], r"\\x([89a-f][0-9a-f])", r"\\udc\1")
            table = table.set_column(table.schema.get_field_index(column), column, escaped)
    table = table.append_column("limits", pa.repeat(UNKNOWN_LIMITS, len(table)).dictionary_encode())
    return table.append_column("moved_to", pa.repeat("", len(table)))
