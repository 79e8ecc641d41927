"""`python -m steadyreel` is the steadyreel command."""

import sys

from steadyreel.cli.main import main

sys.exit(main())
