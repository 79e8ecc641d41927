from steadyreel.store.metrics.schema import Row
from steadyreel.store.metrics.writer import MetricsWriter
from steadyreel.store.places import Place


def write_rows(output, *rows):
    """Writes metrics from dicts of columns. The status is `stabilized` unless given."""
    writer = MetricsWriter(lambda name, content: (Place.of(output) / name).write_bytes(content))
    for columns in rows:
        writer.add(Row(**{"status": "stabilized", **columns}))
    writer.flush()
    return str(output)
