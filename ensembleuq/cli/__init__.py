"""The ``ensembleuq`` command: a thin layer over `read_table` and `PlantModel`.

Each module in `COMMANDS` has a `PURPOSE`, an `add_options` and a `run`. Its imports are lazy, so
that ``--help`` and a mistyped option answer at once.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ensembleuq import __version__
from ensembleuq.cli import fit, predict, update
from ensembleuq.cli.console import print_messages
from ensembleuq.cli.options import UsageError

COMMANDS = {"fit": fit, "predict": predict, "update": update}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input is one line on standard error."""
    args = _build_parser().parse_args(argv)
    if argv is None:
        # The process is ours. A quarter of a small fit's time would go into searching the
        # libraries' objects for garbage, as they load and again on the way out.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UsageError as error:
        print_messages(f"ensembleuq: {error}")
        return 2
    except KeyboardInterrupt:
        print_messages("ensembleuq: interrupted")
        return 130
    except (ValueError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename is not None:
            message = f"{error.filename}: {error.strerror}"
        print_messages(f"ensembleuq: {' '.join(message.split())}")
        return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ensembleuq",
        description="Predict a measured quality from a plant's table, with intervals and verdicts.",
    )
    parser.add_argument("--version", action="version", version=f"ensembleuq {__version__}")
    commands = parser.add_subparsers(required=True, title="commands")
    for name, module in COMMANDS.items():
        description = f"{module.PURPOSE.capitalize()}."
        command = commands.add_parser(name, help=module.PURPOSE, description=description)
        command.set_defaults(run=module.run)
        module.add_options(command)
    return parser
