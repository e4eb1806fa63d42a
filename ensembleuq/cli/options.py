"""Options that several commands share, and the kinds of value that options take."""

import argparse
import math
from pathlib import Path
from typing import Any

from ensembleuq.tables.text import clean_text

COLUMN: dict[str, Any] = {"type": clean_text, "metavar": "COL"}


class UsageError(Exception):
    """Options that contradict one another. The exit status is 2, as for argparse's own errors."""


def add_process(command: argparse.ArgumentParser) -> None:
    purpose = "a process log with a time column; may be repeated"
    command.add_argument(
        "--process", action="append", default=[], type=Path, metavar="FILE", help=purpose
    )


def add_specification(command: argparse.ArgumentParser, title: str) -> None:
    add = command.add_argument_group(title).add_argument
    add("--lower-limit", type=parse_number, metavar="X", help="the least value that conforms")
    add("--upper-limit", type=parse_number, metavar="X", help="the greatest value that conforms")
    purpose = "a table of limits by target and product"
    add("--specification", action=Once, type=Path, metavar="FILE", help=purpose)
    add(
        "--risk",
        type=parse_risk,
        metavar="R",
        help="the share of bad rows that may pass, like 0.05",
    )


def get_limits(args: argparse.Namespace) -> dict[str, Any]:
    if None not in (args.lower_limit, args.upper_limit) and args.lower_limit > args.upper_limit:
        raise UsageError("--lower-limit is above --upper-limit")
    if args.specification and (args.lower_limit, args.upper_limit) != (None, None):
        raise UsageError("give either --specification, or --lower-limit and --upper-limit")
    return {name: getattr(args, name) for name in ("lower_limit", "upper_limit", "risk")}


def add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("if the file can be read two ways").add_argument
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1252")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="the order of day, month and year")
    add("--sheet", metavar="NAME", help="the workbook's sheet")


def get_reader_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("encoding", "decimal", "date_order", "sheet")}


class Once(argparse.Action):
    """An option that is refused when given twice; argparse would silently keep the last."""

    def __call__(self, parser: Any, args: Any, value: Any, option: str | None = None) -> None:
        if getattr(args, self.dest) not in (None, value):
            parser.error(f"{option} was given twice, and a model has only one")
        setattr(args, self.dest, value)


def parse_number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number like 0.35 (with a decimal point)")


def parse_level(text: str) -> float:
    if not 0.5 <= (value := parse_number(text)) < 1:
        raise argparse.ArgumentTypeError(
            f"give at least 0.5 and less than 1, like 0.95, not {text}"
        )
    return value


def parse_risk(text: str) -> float:
    if not 0 < (value := parse_number(text)) <= 0.5:
        raise argparse.ArgumentTypeError(
            f"give more than 0 and at most 0.5, like 0.05 for 5%, not {text}"
        )
    return value


def parse_bound(text: str) -> float | None:
    return None if text.lower() in ("none", "inf") else parse_number(text)


def parse_delay(text: str) -> tuple[str, str]:
    sensor, _, span = text.rpartition("=")
    if not sensor or not span:
        raise argparse.ArgumentTypeError(
            f"give a sensor and a time span, like Resin=20min, not {text}"
        )
    return clean_text(sensor), span


def parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)
