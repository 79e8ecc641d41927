"""`steadyreel synthesize` as a Ray job."""

import sys

from steadyreel.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["synthesize", *sys.argv[1:]]))
