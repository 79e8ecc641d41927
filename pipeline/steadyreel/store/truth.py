"""The true motion of a training pair, which `synthesize` writes and `extract` reads."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats
from steadyreel.errors import RejectedError

_TRUTH_VERSION = 1


def write_truth(path: Path, transforms: Floats, flow: Floats) -> None:
    np.savez(path, version=_TRUTH_VERSION, transforms=transforms.astype(np.float32), flow=flow.astype(np.float32))


def read_truth(path: Path, frames: int) -> tuple[Floats, Floats]:
    """The true transforms and flow of the first frames."""
    try:
        with np.load(path) as truth:
            if truth["version"] > _TRUTH_VERSION:
                raise RejectedError(f"the truth file has format {truth['version']}: upgrade steadyreel to read it")
            transforms, flow = (truth[name][:frames].astype(float) for name in ("transforms", "flow"))
    except (BadZipFile, EOFError, IndexError, KeyError, TypeError, ValueError) as error:
        raise RejectedError("the truth file is not an .npz of `version`, `transforms` and `flow`") from error
    if (transforms.shape, flow.shape) != ((frames, 3, 3), (frames, *LATTICE.shape)):
        raise RejectedError(f"the truth file's shapes, {transforms.shape} and {flow.shape}, do not fit {frames} frames")
    if not (np.isfinite(transforms).all() and np.isfinite(flow).all()):
        raise RejectedError("the truth file holds numbers that are not finite")
    return transforms, flow
