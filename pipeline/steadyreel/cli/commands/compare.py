"""steadyreel compare"""

from dataclasses import dataclass

from tyro.conf import Positional


@dataclass(frozen=True)
class Command:
    """Make a silent video with a source on the left and its stabilized copy on the right."""

    source: Positional[str]
    """The video as it was shot."""
    stabilized: Positional[str]
    """The same video from any stabilizer."""
    out: Positional[str]
    """The MP4 to write."""
    height: int = 720
    """The most rows that the result has."""
    overwrite: bool = False
    """Replace OUT if it exists."""

    def run(self) -> int:
        from steadyreel.stages.compare.run import compare

        print(compare(self.source, self.stabilized, self.out, self.height, self.overwrite))
        return 0
