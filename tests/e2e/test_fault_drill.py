"""The fault drill in small, with the faults that no other test has."""

import subprocess
import sys


def test_nothing_is_lost_when_the_only_working_node_is_replaced_and_s3_falters():
    flags = ["--videos", "12", "--rounds", "1", "--head-cores", "0", "--method", "tracker"]
    kinds = ["--kinds", "lost node", "S3 throttling", "S3 cut"]
    drill = subprocess.run(
        [sys.executable, "-m", "benchmarks.fault_drill", *flags, *kinds], stdout=subprocess.PIPE, text=True
    )
    assert "| moto | 12 | 3 | 1 | 0 | 0 | 0 | 0 | 0 | failed |" in drill.stdout
    assert drill.returncode == 0
