"""`steadyreel stabilize` as a Ray job."""

import sys

from steadyreel.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["stabilize", *sys.argv[1:]]))
