import pytest

from tests.scripted import Night


@pytest.fixture
def night(tmp_path):
    """On disk and without Ray."""
    return Night(tmp_path, tmp_path / "diary", in_process=True)


@pytest.fixture
def any_night(folder, tmp_path):
    """Once on disk and once on S3, without Ray."""
    return Night(folder, tmp_path / "diary", in_process=True)
