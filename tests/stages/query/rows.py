from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import RowWriter, publish_pending
from steadyreel.store.places import Place


def write_rows(output, *rows):
    """Writes metrics from dicts of columns. The status is `stabilized` unless given."""
    writer = RowWriter(Place.of(output))
    for columns in rows:
        writer.add(Row(**{"status": "stabilized", **columns}))
    writer.flush()
    publish_pending(Place.of(output))
    return str(output)
