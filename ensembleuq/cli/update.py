"""``ensembleuq update``."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ensembleuq.cli import options
from ensembleuq.cli.console import attribute_errors
from ensembleuq.cli.paths import (
    check_paths,
    load_plant_model,
    lock_model,
    read_process,
    write_outputs,
)
from ensembleuq.file_names import check_model_name, check_report_name
lazy from ensembleuq.plant.updating import get_ledger
lazy from ensembleuq.tables.reading import read_table

PURPOSE = "score a model on new results, and let it learn from them"


def add_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=Path, help="a file that fit or update wrote")
    add(
        "table",
        type=Path,
        nargs="?",
        help="CSV, workbook or Parquet file with the inputs and the new results",
    )
    add("--out", type=Path, metavar="FILE", help="the model to write (default: replace it)")
    add("--report", type=Path, metavar="FILE", help="also write a report with a control chart")
    keys: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY"}
    add("--withdraw", **keys, help="forget this result: a sample id, a time or '#412'")
    add("--confirm", **keys, help="learn this quarantined result; 'quarantined' names them all")
    options.add_process(command)
    options.add_reading(command)


def run(args: argparse.Namespace) -> None:
    if not (args.table or args.withdraw or args.confirm):
        raise options.UsageError("update needs a table of results, --withdraw or --confirm")
    out = args.out or args.model
    is_in_place = out.resolve() == args.model.resolve()
    check_paths(
        [args.model, args.table, *args.process], [None if is_in_place else out, args.report]
    )
    if not is_in_place:
        check_model_name(out)
    if args.report:
        check_report_name(args.report)
    with lock_model(out):  # A second update waits, and then starts from this one's file.
        model, table, process = load_plant_model(args.model), None, None
        with attribute_errors(args.model):
            get_ledger(model.fitted_)
        if args.table:
            reading, like_fit = (
                options.get_reader_options(args),
                model.roles_.get_reader_options(True),
            )
            table = read_table(args.table, **reading, **like_fit, target=model.roles_.targets)
            usual = {name: like_fit[name] for name in ("usual_decimal", "usual_date_order")}
            process = read_process(args.process, args.table, reading | usual)
        with attribute_errors(args.table or args.model):
            model.update(table, process, withdraw=args.withdraw, confirm=args.confirm)
        written = write_outputs(model, out, args.report)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    history = model.history_
    print(*filter(None, [history.alarm, *history.news]), sep="\n")
    print(f"Model {model.model_id}: {model.status_}", written, sep="\n")
