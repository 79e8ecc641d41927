"""Runs a stage over a corpus: plan, work, record, sum up."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from steadyreel.corpus import layout
from steadyreel.corpus.contract import FAILED, REJECTED, Corpus, Stage
from steadyreel.corpus.handler import CorpusHandler
from steadyreel.corpus.plan import Job, Plan, fingerprint_of, make_plan
from steadyreel.corpus.recorder import Recorder
from steadyreel.corpus.reporter import RunReporter
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.runtime.display import open_display, printable
from steadyreel.runtime.pool.in_process import run_in_process
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.scratch import sweep
from steadyreel.runtime.signals import exiting_on_sigterm
from steadyreel.runtime.sizing import Demand
from steadyreel.store.credentials import redacted
from steadyreel.store.ledger import Ledger
from steadyreel.store.places import Place

_ABANDONED_AFTER_S = 3600
_RAY_JOB_FOLDER = "/runtime_resources/working_dir_files/"


def run_corpus(stage: Stage, corpus: Corpus, output: str | Place, settings: CorpusSettings) -> Summary:
    """Do what is not yet done. A wrong call raises UsageError; what else goes wrong is in the summary."""
    began, output = time.monotonic(), Place.of(output)
    _check_output(output)
    summary = Summary(stage.name, output.url)
    ledger = Ledger(layout.ledger_folder(output, stage))
    plan = make_plan(corpus, ledger.read(), fingerprint_of(stage), output, settings)
    summary.planned = Counter(job.why for job in (*plan.jobs, *plan.clashes))
    summary.skipped = plan.skipped + corpus.passed_over
    if settings.dry_run:
        summary.status = "planned"
        _print(settings, *_plan_lines(plan), *str(summary).split("\n"))
        return summary

    _save(summary, stage, output)  # proves that OUTPUT can be written, and a killed run stays `running`
    try:
        with exiting_on_sigterm():
            _remove_abandoned_copies(output / layout.STAGING_FOLDER)
            if summary.planned:
                _carry_out(plan, stage, corpus, output, settings, ledger, summary)
        has_failed = summary.counts[FAILED] or (corpus.is_one_file and summary.counts[REJECTED])
        summary.status = "failed" if has_failed else "ok"
    except (KeyboardInterrupt, SystemExit):
        summary.status, summary.cause = "interrupted", "run the same command again to finish"
        raise
    except Exception as error:
        summary.status, summary.cause = "stopped", redacted(str(error))
        if isinstance(error, UsageError) or not isinstance(error, SteadyreelError | OSError):
            raise
    finally:
        summary.seconds = round(time.monotonic() - began, 3)
        with suppress(OSError):  # then the saved status stays `running`, which is no success either
            _save(summary, stage, output)
        if not isinstance(sys.exception(), UsageError):
            _print(settings, *str(summary).split("\n"))
    return summary


def _carry_out(
    plan: Plan, stage: Stage, corpus: Corpus, output: Place, settings: CorpusSettings, ledger: Ledger, summary: Summary
) -> None:
    with (
        closing(Recorder(stage, output, ledger, summary.run_id, patience_s=settings.stall_seconds)) as recorder,
        closing(open_display(stage.name, settings.quiet)) as display,
    ):
        reporter = RunReporter([*plan.jobs, *plan.clashes], summary, recorder, display)
        for job in plan.clashes:
            reporter.count(job.end_unread(FAILED, _clash_in_words(job)), in_ledger=False)
        for job in plan.jobs:
            if job.item.problem:
                reporter.count(job.end_unread(REJECTED, job.item.problem))
        queued = [QueuedJob(job, is_suspect=job.why == "retry") for job in plan.jobs if not job.item.problem]
        if queued:
            _work(RetryQueue(queued, settings.attempts, reporter), reporter, stage, corpus, output, settings)


def _work(
    queue: RetryQueue, reporter: RunReporter, stage: Stage, corpus: Corpus, output: Place, settings: CorpusSettings
) -> None:
    shared_folders = [output / layout.RUNS_FOLDER, *([corpus.root] if corpus.root else [])]
    make_handler = partial(CorpusHandler, stage.make_worker, output, shared_folders, settings.scratch)
    device = settings.device if stage.uses_gpu else "cpu"
    demand = Demand(settings.workers, settings.threads, device, settings.workers_per_gpu, stage.worker_memory_bytes)
    if corpus.is_one_file or settings.in_process:
        run_in_process(make_handler, queue, demand, reporter)
        return

    from steadyreel.runtime.cluster import ray_cluster
    from steadyreel.runtime.counters import Counters
    from steadyreel.runtime.pool.pool import Pool

    try:
        with ray_cluster(settings.ray_address, runtime_envs=False) as is_private:
            reporter.counters = None if is_private else Counters(stage.name)
            prefetch = corpus.root is not None and not corpus.root.is_local
            Pool(
                make_handler,
                queue,
                demand,
                reporter,
                stall_seconds=settings.stall_seconds,
                may_grow=not is_private,
                prefetch=prefetch,
            ).run()
    finally:
        sweep(settings.scratch)


def _remove_abandoned_copies(staging: Place) -> None:
    """A worker that is killed while it copies an output to a local OUTPUT leaves the copy behind."""
    for entry in staging.list() if staging.is_local else ():
        if time.time() - entry.modified > _ABANDONED_AFTER_S:
            Place(entry.url).remove()


def _check_output(output: Place) -> None:
    if output.is_local:
        if output.stat():
            raise UsageError(f"OUTPUT is a folder for the results, but {output} is a file")
        if _RAY_JOB_FOLDER in output.url:
            raise UsageError("Ray deletes a job's working folder: give OUTPUT as an absolute path or an s3:// URL")
    elif not (bucket := Place("/".join(output.url.split("/")[:3]))).is_folder():
        raise UsageError(f"the bucket {bucket} does not exist")


def _save(summary: Summary, stage: Stage, output: Place) -> None:
    for file in (layout.summary_file(output, summary.run_id), layout.latest_summary_file(output, stage)):
        file.write_bytes(summary.to_json().encode())


def _plan_lines(plan: Plan) -> Iterator[str]:
    for job in plan.jobs:
        yield f"{job.why:<8}{job.item.size / 1e6:>10,.1f} MB  {job.item.name}"
    for job in plan.clashes:
        yield f"clash   {job.item.size / 1e6:>10,.1f} MB  {job.item.name}: {_clash_in_words(job)}"


def _clash_in_words(job: Job) -> str:
    assert job.earlier is not None
    return f"OUTPUT holds the result of {job.earlier.source} under this name: use another OUTPUT, or --redo"


def _print(settings: CorpusSettings, *lines: str) -> None:
    if not settings.quiet:
        print("\n".join(map(printable, lines)), flush=True)
