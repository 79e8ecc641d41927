"""What a stage gives the engine, and what its workers get and return."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from steadyreel.errors import ReasonCode
from steadyreel.runtime.pool.contract import Progress, Resources
from steadyreel.store.places import Entry, Place

__all__ = ["Corpus", "Item", "Outcome", "Progress", "Resources", "Stage", "Task", "Worker"]

REJECTED = "rejected"
FAILED = "failed"
PRUNED = "pruned"
ARCHIVED = "archived"
"""Such a file is only counted: it gets neither a row nor a record."""


class Item(NamedTuple):
    """One piece of work. It is done again when its source, a companion or its details change."""

    name: str
    """Unique in the corpus and the same every night: the source's path below INPUT, where there is a source."""
    source: Entry | None = None
    companions: Mapping[str, Entry] | None = None
    """Other files that the worker reads, by a key of the stage's choice."""
    details: Any = None
    """Anything else that the worker needs. It is pickled, and its repr must be the same in every run."""
    problem: str | None = None
    """Why the item cannot be worked on. It becomes a `rejected` row without reaching a worker."""

    @property
    def url(self) -> str:
        """The `source` column: the source's full path or URL, or the name where there is no source."""
        return self.source.url if self.source else self.name

    @property
    def size(self) -> int:
        return sum(entry.size for entry in (self.source, *(self.companions or {}).values()) if entry)


@dataclass(frozen=True)
class Corpus:
    """Everything in INPUT, done or not."""

    items: Iterable[Item]
    """Read once, so it may be a generator."""
    root: Place | None = None
    """The folder that the items come from."""
    is_one_file: bool = False
    """INPUT named one file: it runs in this process, and changed settings redo it."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many files are no items, by kind. Complete once `items` has been read."""
    is_whole: bool = False
    """`items` comes from a listing of all of `root`, so a file that it lacks may be gone."""
    follows_links: bool = True
    """False when no source may be a link that leads out of `root`."""
    blind_spots: dict[str, str] = field(default_factory=dict)
    """The files and folders that the listing could not look into, each with why. Complete once `items` is read."""


@dataclass(frozen=True)
class Task:
    """An item as a worker sees it, with its files on local disk. The worker must not change or move those."""

    name: str
    source: str
    """The source's full path or URL, or the item's name when it has no source."""
    path: Path | None
    """The source's bytes."""
    scratch: Path
    """An empty folder, removed when the task ends."""
    progress: Progress = lambda share=None: None
    """Call it often, with the share that is done where known. It is cheap, and a silent worker counts as hung."""
    companions: Mapping[str, Path] = field(default_factory=dict)
    details: Any = None
    settings: Any = None
    """The stage's settings for this item, where they differ from those that the worker was made with."""
    spare_threads: int = 0
    """How many threads it may use beyond its own, since other workers will run out of work."""


@dataclass(frozen=True)
class Outcome:
    """What a worker made of a task. For bad input it raises RejectedError; any other exception is retried."""

    status: str
    """Such as `stabilized`, `unchanged` or `scored`."""
    reason: str | None = None
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files in the task's scratch folder, by their names below OUTPUT. The first is the row's `output`.

    The first is published last, so that its presence vouches for the rest.
    """
    row: Mapping[str, Any] = field(default_factory=dict)
    """The row's other columns. `frames` also counts towards the throughput."""
    reason_code: ReasonCode | None = None
    warnings: Sequence[str] = ()
    """What the worker had to do without, each as "WHAT: WHY". The summary says each WHAT once."""


class Worker(Protocol):
    def __call__(self, task: Task, /) -> Outcome: ...


@dataclass(frozen=True)
class Stage:
    name: str
    make_worker: Callable[[Resources], Worker]
    """Called once in each actor, so it must pickle. Heavy imports belong inside it. A UsageError ends the run."""
    fingerprint: Mapping[str, Any]
    """The settings that affect the result and the weights' hash, as JSON values. Results of another are stale."""
    label: str | None = None
    """Each label has its own ledger and its own folder of results."""
    writes_metrics: bool = False
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Columns that every row gets, the rejected and the failed too."""
    uses_gpu: bool = False
    gpu_repaid_bytes: int = 0
    """With less input than this for each worker, `--device auto` leaves the GPUs alone: they take seconds to start."""
    worker_memory_bytes: int = 1500 << 20
    limits: Mapping[str, float] = field(default_factory=dict)
    """The largest input that is taken. A file that was rejected as over a limit is taken once one is raised."""
    rules: Sequence[str] = ()
    """Globs for the names that get other settings."""
    under_rules: Callable[[Sequence[int]], "Stage"] | None = None
    """This stage as it is for a name that matches the rules of these numbers."""
    task_settings: Any = None
    """Becomes `Task.settings`."""
    modules: Sequence[str] = ()
    """The slow imports of its workers. On one machine they are done once for all workers, while the run is planned."""
