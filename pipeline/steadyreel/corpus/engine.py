"""Runs a stage over a corpus: plan, prune, work, record, sum up."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from steadyreel.corpus import layout
from steadyreel.corpus.blame import to_blame
from steadyreel.corpus.contract import ARCHIVED, FAILED, REJECTED, Corpus, Stage
from steadyreel.corpus.erasure import enforce, without
from steadyreel.corpus.handler import CorpusHandler
from steadyreel.corpus.job import Job
from steadyreel.corpus.orphans import prune
from steadyreel.corpus.plan import Plan, make_plan
from steadyreel.corpus.recorder import Recorder
from steadyreel.corpus.reporter import RunReporter
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.corpus.summary import Summary, summary_json
from steadyreel.corpus.tombstones import Tombstones
from steadyreel.corpus.upgrade import amend_old_problems
from steadyreel.errors import ReasonCode, SteadyreelError, UsageError
from steadyreel.runtime.display import open_display, printable
from steadyreel.runtime.pool.in_process import run_in_process
from steadyreel.runtime.pool.launch import Launcher
from steadyreel.runtime.pool.pool import Pool
from steadyreel.runtime.pool.retry_queue import QueuedJob, RetryQueue
from steadyreel.runtime.process import import_ahead, spare_pyarrow_pandas
from steadyreel.runtime.scratch import sweep
from steadyreel.runtime.signals import exiting_on_sigterm
from steadyreel.runtime.sizing import Demand, usable_cores
from steadyreel.store.credentials import redacted
from steadyreel.store.ledger import Ledger
from steadyreel.store.places import Place
from steadyreel.store.s3 import has_bucket

_ABANDONED_AFTER_S = 3600
_RAY_JOB_FOLDER = "/runtime_resources/working_dir_files/"
_UNREADABLE_NAMED = 5


def run_corpus(stage: Stage, corpus: Corpus, output: str | Place, settings: CorpusSettings) -> Summary:
    """Do what is not yet done. A wrong call raises UsageError; what else goes wrong is in the summary."""
    began, output = time.monotonic(), Place.of(output)
    _check_output(output)
    with _launcher(stage, corpus, output, settings) as launcher:
        spare_pyarrow_pandas()
        tombstones = Tombstones(output)  # before any name is read from the ledger
        ledger = Ledger(layout.ledger_folder(output, stage))
        return _carry_through(_Run(stage, corpus, output, settings, ledger, tombstones, launcher), began)


def _carry_through(run: "_Run", began: float) -> Summary:
    corpus, settings = run.corpus, run.settings
    plan, summary = run.plan()
    if settings.dry_run:
        summary.status = "planned"
        run.print([*_plan_lines(plan, settings), *summary.lines()])
        run.check_pruning(plan)
        return summary

    run.save(summary, plan)  # proves that OUTPUT can be written, and a killed run stays `running`
    try:
        with exiting_on_sigterm():
            run.carry_out(plan, summary)
        is_undone = corpus.is_one_file and (summary.counts[REJECTED] or summary.skipped[ARCHIVED])
        summary.status = "failed" if summary.counts[FAILED] or is_undone else "ok"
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
            run.save(summary, plan)
        if not isinstance(sys.exception(), UsageError):
            run.print(summary.lines())
    return summary


def usual_input(stage: Stage, output: Place) -> Place | None:
    """The folder that the stage's latest run over a folder read."""
    with suppress(OSError, ValueError):
        latest = json.loads(layout.latest_summary_file(output, stage).read_bytes())
        if latest.get("input") and not latest["is_one_file"]:
            return Place(latest["input"])
    return None


@dataclass(frozen=True)
class _Run:
    stage: Stage
    corpus: Corpus
    output: Place
    settings: CorpusSettings
    ledger: Ledger
    tombstones: Tombstones
    launcher: Launcher | None  # None where the work is done in this process

    def plan(self) -> tuple[Plan, Summary]:
        stage, corpus = self.stage, self.corpus
        history = self.ledger.read([item.name for item in corpus.items] if corpus.is_one_file else None)
        upgraded = amend_old_problems(history, self.output)
        plan = make_plan(stage, corpus, history.extended(upgraded), self.output, self.settings)
        plan.amendments += upgraded
        if self.tombstones:
            plan.leave_out(self.tombstones.covers, "forgotten")

        summary = Summary(stage.name, self.output.url, label=stage.label, is_one_file=corpus.is_one_file)
        summary.input = corpus.root.url if corpus.root else None
        summary.planned = Counter(job.why for job in (*plan.jobs, *plan.clashes))
        summary.skipped = plan.skipped + corpus.passed_over
        summary.orphans = len(plan.orphans.rows) if plan.orphans else None
        summary.warnings = list(self._warnings(plan))
        return plan, summary

    def check_pruning(self, plan: Plan) -> None:
        if self.settings.prune and plan.orphans and self.corpus.root:
            plan.orphans.check_share(self.corpus.root, self.settings.max_prune_share)

    def carry_out(self, plan: Plan, summary: Summary) -> None:
        stage, output, settings = self.stage, self.output, self.settings
        self.check_pruning(plan)
        _remove_abandoned_copies(output / layout.STAGING_FOLDER)
        enforce(output, self.tombstones, starts=[""])  # finishes a `forget` that was killed
        self.tombstones.remove_old()
        recorder = Recorder(stage, output, self.ledger, self.tombstones, summary.run_id, settings.stall_seconds)
        with closing(recorder):
            recorder.amend(plan.amendments)
            if settings.prune and plan.orphans:
                summary.pruned = prune(plan.orphans, output, recorder)
                summary.orphans = len(plan.orphans.rows) - summary.pruned
            plan.orphans = None  # frees the ledger's copy in memory
            if summary.planned:
                failed = self._work(plan, summary, recorder)
                recorder.charge(to_blame(failed, any_succeeded=bool(summary.counts.keys() - {FAILED, REJECTED})))

    def save(self, summary: Summary, plan: Plan) -> None:
        files = [layout.summary_file(self.output, summary.run_id)]
        # An upload that is done by day must not hide from the alert how the night went.
        if not (self.corpus.is_one_file and (self.settings.only or usual_input(self.stage, self.output))):
            files.append(layout.latest_summary_file(self.output, self.stage))
        may_hold_a_name = True
        while may_hold_a_name:
            stored = summary.as_dict()
            if self.tombstones:
                urls = [f"{summary.input}/", *(job.item.url for job in (*plan.jobs, *plan.clashes))]
                urls += [job.earlier.source for job in plan.clashes if job.earlier]
                urls += [f"{summary.input}/{name}" for name in self.corpus.blind_spots]
                stored = without(set(filter(self.tombstones.covers, urls)), stored)
            for file in files:
                file.write_bytes(summary_json(stored).encode())
            may_hold_a_name = self.tombstones.refresh()

    def print(self, lines: Iterable[str]) -> None:
        if not self.settings.quiet:
            print("\n".join(map(printable, lines)), flush=True)

    def _warnings(self, plan: Plan) -> Iterator[str]:
        for segment in sorted(map(str, self.ledger.damaged)):
            yield f"{segment} is damaged, so what it recorded is done again: remove it"
        unreadable = sorted(name for name, why in self.corpus.blind_spots.items() if why == "unreadable")
        for name in unreadable[:_UNREADABLE_NAMED]:
            yield f"cannot read {self.corpus.root}/{name}"
        if self.settings.prune and not plan.orphans and not self.corpus.is_one_file:
            yield "nothing is pruned: --prune needs `stabilize` or `evaluate` over a folder, with no glob or manifest"

    def _work(self, plan: Plan, summary: Summary, recorder: Recorder) -> list[Job]:
        """Returns the jobs that failed."""
        with closing(open_display(self.stage.name, self.settings.quiet)) as display:
            reporter = RunReporter([*plan.jobs, *plan.clashes], summary, recorder, display)
            for job in plan.clashes:
                reporter.count(job.end_unread(FAILED, _clash_in_words(job), ReasonCode.NAME_CLASH), in_ledger=False)
            for job in plan.jobs:
                if job.item.problem:
                    is_missing = job.item.source and not job.item.source.version
                    code = ReasonCode.SOURCE_GONE if is_missing else ReasonCode.BAD_NAME
                    reporter.count(job.end_unread(REJECTED, job.item.problem, code))
            if jobs := [job for job in plan.jobs if not job.item.problem]:
                self._hand_out(jobs, reporter)
        return reporter.failed

    def _hand_out(self, jobs: list[Job], reporter: RunReporter) -> None:
        stage, corpus, settings = self.stage, self.corpus, self.settings
        queued = [QueuedJob(job, is_suspect=job.why == "retry", weight=reporter.weight(job)) for job in jobs]
        queue = RetryQueue(queued, settings.attempts, reporter)
        places = (corpus.root, corpus.follows_links, self.output, settings.scratch)
        make_handler = partial(CorpusHandler, stage.make_worker, stage.label, *places)
        size_bytes = sum(job.item.size for job in jobs)
        repays_gpu = size_bytes >= stage.gpu_repaid_bytes * min(len(jobs), settings.workers or usable_cores())
        device = settings.device if stage.uses_gpu and (repays_gpu or settings.device == "cuda") else "cpu"
        demand = Demand(settings.workers, settings.threads, device, settings.workers_per_gpu, stage.worker_memory_bytes)
        if self.launcher is None:
            import_ahead(stage.modules)
            run_in_process(make_handler, queue, demand, reporter)
            return
        try:
            with self.launcher.host(len(jobs), size_bytes, wants_gpus=device != "cpu") as host:
                if host.may_grow:
                    from steadyreel.runtime.counters import Counters

                    reporter.counters = Counters(stage.name)
                prefetch = corpus.root is not None and not corpus.root.is_local
                Pool(host, make_handler, queue, demand, reporter, settings.stall_seconds, prefetch).run()
        finally:
            sweep(settings.scratch)


def _launcher(
    stage: Stage, corpus: Corpus, output: Place, settings: CorpusSettings
) -> AbstractContextManager[Launcher | None]:
    if corpus.is_one_file or settings.in_process or settings.dry_run:
        return nullcontext()
    uses_s3 = any(place and not place.is_local for place in (corpus.root, output))
    modules = [*stage.modules, CorpusHandler.__module__, *["s3fs"] * uses_s3]
    return closing(Launcher(settings.ray_address, modules))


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
    elif not has_bucket(output.url):
        raise UsageError(f"the bucket {'/'.join(output.url.split('/')[:3])} does not exist")


def _plan_lines(plan: Plan, settings: CorpusSettings) -> Iterator[str]:
    def line(why: str, size: int, name: str) -> str:
        return f"{why:<8}{size / 1e6:>10,.1f} MB  {name}"

    for job in plan.jobs:
        yield line(job.why, job.item.size, job.item.name) + (f"  (rule {job.variant.rule})" if job.variant.rule else "")
    for job in plan.clashes:
        yield f"{line('clash', job.item.size, job.item.name)}: {_clash_in_words(job)}"
    for record in plan.orphans.records() if plan.orphans else ():
        yield line("prune" if settings.prune else "orphan", record.size, record.name)
    for glob in plan.unused_rules:
        yield f"the rule {glob} matches no file"


def _clash_in_words(job: Job) -> str:
    assert job.earlier is not None
    return f"OUTPUT holds the result of {job.earlier.source} under this name: use another OUTPUT, or --redo"
