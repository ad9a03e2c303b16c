"""Train a tiny transformer with GRPO on Ray. Needs torch, ray and numpy; see --help."""

import sys

from tiny_grpo.main import main

if __name__ == "__main__":
    sys.exit(main())
