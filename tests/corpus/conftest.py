import os

import pytest

from steadyreel.corpus import recorder
from steadyreel.runtime.pool import retry_queue
from tests.scripted import Night


@pytest.fixture
def night(tmp_path):
    """On disk and without Ray."""
    return Night(tmp_path, tmp_path / "diary", in_process=True)


@pytest.fixture
def any_night(folder, tmp_path):
    """Once on disk and once on S3, without Ray."""
    return Night(folder, tmp_path / "diary", in_process=True)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry_queue, "_FIRST_PAUSE_S", 0.001)
    monkeypatch.setattr(recorder, "_LAST_TRIES_AFTER_S", (0,))


@pytest.fixture
def lock_folder(monkeypatch):
    """Makes the folders whose path ends so unreadable, which their mode cannot do for root."""
    scandir, locked = os.scandir, set()

    def guarded(path):
        if str(path).endswith(tuple(locked)):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    return locked.add
