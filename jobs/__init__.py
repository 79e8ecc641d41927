"""Entries for `ray job submit`. `python -m jobs.STAGE ...` is `steadyreel STAGE ...`."""
