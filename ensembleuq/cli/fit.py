"""``ensembleuq fit``."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ensembleuq.cli import options
from ensembleuq.cli.console import attribute_errors
from ensembleuq.cli.paths import (
    check_paths,
    lock_model,
    read_process,
    read_specification,
    write_outputs,
)
from ensembleuq.file_names import check_model_name, check_report_name
from ensembleuq.tables.text import clean_text
lazy from ensembleuq.plant.model import PlantModel
lazy from ensembleuq.tables.metadata import get_read_metadata
lazy from ensembleuq.tables.reading import read_table

PURPOSE = "fit a model to a table and check it on held-out rows"


def add_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    one: dict[str, Any] = {"action": options.Once, **options.COLUMN}
    many: dict[str, Any] = {"action": "append", "default": [], **options.COLUMN}
    add("table", type=Path, help="CSV, workbook or Parquet file with the inputs and the target")
    add("--target", **many, required=True, help="a column to predict; may be repeated")
    purpose = "the target is a grade, and this label conforms"
    add("--good", action=options.Once, type=clean_text, metavar="LABEL", help=purpose)
    add("--out", required=True, type=Path, metavar="FILE", help="the model to write (model.npz)")
    add("--report", type=Path, metavar="FILE", help="also write a report (report.html)")
    add("--group", **one, help="hold out together the rows that share this column's value")
    add("--time", **one, help="check forward in this order (default: the first date column)")
    add("--sample-id", **one, help="the column by which update recognises a sample")
    add("--product", **one, help="hold the risk within each value of this column")
    purpose = "hold the risk on average only"
    add("--no-product", dest="product", action="store_const", const=False, help=purpose)
    add("--zero-if-blank", **many, help="a blank in this column is a dose of zero; may be repeated")
    purpose = "the values that the target can take; none for an open end"
    add("--bounds", nargs=2, type=options.parse_bound, metavar=("LOW", "HIGH"), help=purpose)
    add("--ignore", **many, help="set this column aside; may be repeated")
    add("--use", **many, help="take this column as it stands; may be repeated")
    purpose = "a further code for a gap, or COL=VALUE for one column only; may be repeated"
    add("--missing", action="append", default=[], metavar="VALUE", help=purpose)
    add(
        "--seed",
        type=options.parse_seed,
        default=0,
        metavar="N",
        help="the random seed (default: 0)",
    )
    options.add_process(command)
    purpose = "a sensor's known delay, like Resin=20min; may be repeated"
    add(
        "--delay",
        action="append",
        default=[],
        type=options.parse_delay,
        metavar="SENSOR=SPAN",
        help=purpose,
    )
    add("--max-lookback", metavar="SPAN", help="how far back a reading can matter, like 4h")
    options.add_specification(command, "specification, which the model keeps")
    options.add_reading(command)


def run(args: argparse.Namespace) -> None:
    limits, reading = options.get_limits(args), options.get_reader_options(args)
    targets = list(dict.fromkeys(args.target))
    _check_usage(args, len(targets))
    check_paths([args.table, args.specification, *args.process], [args.out, args.report])
    check_model_name(args.out)
    if args.report:
        check_report_name(args.report)

    labels = [name for name in (args.group, args.sample_id) if name not in (None, args.time)]
    labels += [] if args.good is None else targets
    table = read_table(args.table, **reading, target=targets, ignore=args.ignore, labels=labels)
    usual_decimal = {"usual_decimal": get_read_metadata(table).decimal}
    names = ["group", "time", "sample_id", "ignore", "use", "missing", "zero_if_blank", "bounds"]
    names += ["product", "good", "max_lookback"]
    model = PlantModel(
        targets if len(targets) > 1 else targets[0],
        **{name: getattr(args, name) for name in names},
        **limits,
        specification=read_specification(args.specification, reading | usual_decimal),
        delays=dict(args.delay) or None,
        random_state=args.seed,
        verbose=sys.stderr.isatty(),
    )
    process = read_process(args.process, args.table, reading)
    with attribute_errors(args.table):
        model.fit(table, process)
    with lock_model(args.out):
        written = write_outputs(model, args.out, args.report, table, args.table.name)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    print(model.summary(), written, sep="\n\n")


def _check_usage(args: argparse.Namespace, target_count: int) -> None:
    has_limit, is_grade = (
        (args.lower_limit, args.upper_limit) != (None, None),
        args.good is not None,
    )
    conflicts = {
        "--good is for a grade and limits are for a number; give one kind": is_grade
        and (has_limit or args.specification),
        "--risk needs a limit or --good, to say which rows are bad": args.risk is not None
        and not (is_grade or has_limit or args.specification),
        "several targets take their limits from --specification": target_count > 1
        and (is_grade or has_limit),
        "--delay and --max-lookback need --process": (args.delay or args.max_lookback)
        and not args.process,
    }
    for message, applies in conflicts.items():
        if applies:
            raise options.UsageError(message)
