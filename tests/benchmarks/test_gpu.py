import os
import subprocess
import sys

ABSENT = (
    "import sys; sys.modules.update(dict.fromkeys(['ray', 'av', 'tyro', 'clarabel', 'duckdb', 's3fs', 'pydantic']))"
)


def bare_run(tmp_path, *arguments):
    (tmp_path / "sitecustomize.py").write_text(ABSENT)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "benchmarks.gpu", "--tiny", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_it_goes_on_past_a_part_that_fails(tmp_path):
    ran = bare_run(tmp_path, "machine", "videos")

    assert ran.returncode == 1 and "no GPU that its build of torch can use" in ran.stderr
    assert "| machine | failed |" in ran.stdout and "| videos | skipped |" in ran.stdout


def test_it_draws_frames_on_a_bare_machine(tmp_path):
    ran = bare_run(tmp_path, "--device", "cpu", "warp")

    assert ran.returncode == 0, ran.stderr
    [filled] = [line for line in ran.stdout.splitlines() if "--edges fill" in line]
    assert float(filled.split("|")[-2]) < 0.5  # levels from OpenCV's picture
