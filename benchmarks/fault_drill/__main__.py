import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import tyro

from benchmarks.fault_drill.drill import KINDS, Drill
from benchmarks.loopback import confine_to_this_machine, s3_server, seaweedfs_server


def main(
    videos: int = 200,
    kinds: tuple[str, ...] = KINDS,
    rounds: int = 2,
    head_cores: int = 1,
    method: Literal["generator", "tracker"] = "generator",
    weed: Path | None = None,
) -> None:
    """The fault drill. Exits with 1 if anything was lost, doubled, partial or different.

    Args:
        videos: How many small videos to make. One more crashes its worker every time.
        kinds: Which faults to set off.
        rounds: How often each kind of fault is set off.
        head_cores: With 0, only the node that gets lost does any work.
        method: What measures the motion.
        weed: SeaweedFS's program, to be the S3 server in moto's place.
    """
    with TemporaryDirectory() as scratch:
        confine_to_this_machine(Path(scratch))
        with seaweedfs_server(weed, Path(scratch)) if weed else s3_server():
            drill = Drill(Path(scratch), videos, kinds * rounds, method, head_cores)
            found = drill.run()
    print("| Server | Videos | Faults | Drivers | Lost | Doubled | Partial | Other warps | Other timestamps | Poison |")
    print("|---" * 10 + "|")
    cells = ["SeaweedFS" if weed else "moto", videos, drill.fired.total(), drill.drivers, *found]
    print("|", " | ".join(map(str, cells)), "|")
    print("\nFaults:", ", ".join(f"{count} {kind}" for kind, count in sorted(drill.fired.items())))
    sys.exit(int(found != (0, 0, 0, 0, 0, "failed")))


tyro.cli(main)
