"""`python -m structent`."""

import sys

from structent.cli import main

if __name__ == "__main__":
    sys.exit(main())
