"""Lets ``python -m ensembleuq`` stand for the ``ensembleuq`` command."""

import sys

from ensembleuq.cli import main

if __name__ == "__main__":
    sys.exit(main())
