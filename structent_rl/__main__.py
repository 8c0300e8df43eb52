"""`python -m structent_rl` is the `structent-rl` command."""

import sys

from structent_rl.cli import main

if __name__ == "__main__":
    sys.exit(main())
