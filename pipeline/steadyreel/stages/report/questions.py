"""What the report asks of the metrics."""

SHAKE_BINS_PER_DECADE = 10
SHAKE_RANGE = (0.01, 100)
VE_BIN_COUNT = 25

LATEST = """
CREATE TEMP TABLE latest AS
SELECT source, coalesce(original, source) AS upload, label, status, reason, reason_code, duration_s, frames, total_s,
       cpu_s, bytes_out, shake_before, shake_after, ve_before, ve_after, cropping, distortion, stability,
       confidence_after, finished_at
FROM videos
"""

LABELS = """
SELECT label, count(*) AS videos, median(shake_before) AS shake_before, median(shake_after) AS shake_after,
       avg(ve_after) AS ve, avg(ve_after - ve_before) AS ve_gain, stddev_samp(ve_after - ve_before) AS ve_gain_spread,
       avg(cropping) AS cropping, avg(distortion) AS distortion, avg(stability) AS stability
FROM latest GROUP BY label ORDER BY videos DESC, label
"""

# Each two labels, on the uploads that both scored. Shake has a floor, so that a still camera gives no wild ratio.
LABEL_PAIRS = f"""
WITH compared AS (
    SELECT *, list_position($labels, label) AS place, greatest(shake_after, {SHAKE_RANGE[0]}) AS shake
    FROM latest WHERE place IS NOT NULL AND shake_after IS NOT NULL
)
SELECT a.label AS baseline, b.label AS label, count(*) AS videos, geomean(b.shake / a.shake) AS shake_ratio,
       count(*) FILTER (b.shake < 0.9 * a.shake) AS steadier, count(*) FILTER (b.shake > 1.1 * a.shake) AS shakier,
       avg(b.cropping - a.cropping) AS cropping_gain,
       sum(b.bytes_out) FILTER (a.bytes_out > 0) / sum(a.bytes_out) FILTER (b.bytes_out > 0) AS size_ratio,
       sum(b.cpu_s) FILTER (a.cpu_s > 0) / sum(a.cpu_s) FILTER (b.cpu_s > 0) AS cpu_ratio,
       arg_max(upload, abs(b.shake - a.shake)) AS most_unlike
FROM compared a JOIN compared b USING (upload) WHERE a.place < b.place
GROUP BY a.label, b.label, a.place, b.place ORDER BY a.place, b.place
"""

_BINS = """
SELECT side, {bin} AS bin, count(*) AS videos
FROM (UNPIVOT (SELECT {score}_before AS before, {score}_after AS after, label FROM latest)
      ON before, after INTO NAME side VALUE score)
WHERE label = ? GROUP BY ALL
"""
SHAKE_BINS = _BINS.format(
    score="shake",
    bin=f"floor(log10(least(greatest(score, {SHAKE_RANGE[0]}), {SHAKE_RANGE[1]} - 1)) * {SHAKE_BINS_PER_DECADE})",
)
VE_BINS = _BINS.format(score="ve", bin=f"least(floor(score * {VE_BIN_COUNT}), {VE_BIN_COUNT - 1})")

NIGHTS = """
SELECT date, median(shake_before) AS before, median(shake_after) AS after,
       count(*) FILTER (status = 'stabilized') AS stabilized, count(*) FILTER (status = 'unchanged') AS unchanged,
       count(*) FILTER (status = 'scored') AS scored, count(*) FILTER (status = 'rejected') AS rejected,
       count(*) FILTER (status = 'failed') AS failed
FROM history GROUP BY date ORDER BY date
"""

TABLES = {
    "totals": """
        SELECT count(*) AS videos, count(DISTINCT upload) AS uploads, sum(duration_s) / 3600 AS hours,
               sum(frames) / nullif(sum(total_s), 0) AS fps,
               count(*) FILTER (shake_after IS NULL AND status NOT IN ('rejected', 'failed')) AS unmeasured
        FROM latest
    """,
    "statuses": "SELECT status, count(*) AS videos FROM latest GROUP BY status ORDER BY videos DESC, status",
    "runs": """
        SELECT strftime(started_at, '%Y-%m-%d %H:%M') AS started, label, videos, rejected, failed,
               footage_s / 60 AS footage_minutes, wall_s / 60 AS minutes, frames_per_s,
               footage_s / nullif(wall_s, 0) AS speed
        FROM runs ORDER BY started_at DESC LIMIT 7
    """,
    # In rows from before there were codes, reasons that differ only in their numbers are of one kind.
    "reasons": """
        SELECT status, reason_code, count(*) AS videos, arg_min(reason, source) AS reason, min(source) AS example
        FROM latest WHERE status IN ('unchanged', 'rejected', 'failed')
        GROUP BY status, reason_code, coalesce(reason_code, regexp_replace(reason, '[0-9][0-9.,]*', '#', 'g'))
        ORDER BY videos DESC, example LIMIT 30
    """,
    "damaged_files": "FROM damaged_files",
    # Timelines are most of a row's bytes, so they are kept only for these few.
    "worst": """
        SELECT worst.*, timeline_before, timeline_after
        FROM (FROM latest WHERE shake_after IS NOT NULL ORDER BY shake_after DESC, source LIMIT 20) AS worst
        JOIN history USING (source, label, finished_at) ORDER BY worst.shake_after DESC, source
    """,
}
