import subprocess
import sys

import pytest

from tests.clips import shaky_clip

RUN_AND_LIST_IMPORTS = """
import sys
from steadyreel.cli.main import main

assert main() == 0
print(sorted({"duckdb", "pandas", "ray", "s3fs", "torch"} & sys.modules.keys()))
import pyarrow
assert len(pyarrow.table({"pandas": ["still works"]}).to_pandas()) == 1
"""


@pytest.mark.parametrize("input", ["uploads", "uploads/a.mp4"])
def test_the_command_does_clean_local_video_without_the_slow_imports(tmp_path, input):
    (tmp_path / "uploads").mkdir()
    shaky_clip(tmp_path / "uploads/a.mp4", 16, (320, 180))
    arguments = ["stabilize", tmp_path / input, tmp_path / "out", "--quiet"]

    assert subprocess.check_output([sys.executable, "-c", RUN_AND_LIST_IMPORTS, *arguments], text=True) == "[]\n"
    assert (tmp_path / "out/videos/a.mp4.mp4").exists()
