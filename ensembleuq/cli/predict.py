"""``ensembleuq predict``."""

import argparse
import math
import sys
from pathlib import Path

lazy import pandas as pd

from ensembleuq.cli import options
from ensembleuq.cli.console import attribute_errors, print_messages
from ensembleuq.cli.paths import check_paths, load_plant_model, read_process, read_specification
lazy from ensembleuq.plant.reporting.output import Predictions, name_column
lazy from ensembleuq.tables.reading import load_table
lazy from ensembleuq.tables.writing import write_table

PURPOSE = "add predictions, intervals and verdicts to new rows"


def add_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=Path, help="a file that fit wrote")
    add("table", type=Path, help="CSV, workbook or Parquet file with the inputs")
    add(
        "--level",
        type=options.parse_level,
        default=0.95,
        help="the confidence level (default: 0.95)",
    )
    add("--out", type=Path, metavar="FILE", help="CSV, TSV or xlsx (default: standard output)")
    add("--explain", action="store_true", help="say which inputs set each row apart")
    options.add_process(command)
    options.add_specification(command, "specification, in place of the model's own")
    options.add_reading(command)


def run(args: argparse.Namespace) -> None:
    limits, reading = options.get_limits(args), options.get_reader_options(args)
    check_paths([args.model, args.table, args.specification, *args.process], [args.out])
    model = load_plant_model(args.model)
    fitted, schema = model.fitted_, model.roles_
    usual = {"usual_decimal": schema.decimal, "usual_date_order": schema.date_order}
    specification = read_specification(args.specification, reading | usual)
    is_kept = model.risk is not None and args.risk is None and model.good is None
    with attribute_errors(
        args.model, " The model's own risk and limits apply unless replaced." * is_kept
    ):
        assessment = model.assess_evidence(**limits, specification=specification)
    is_log = fitted.preprocessor.features is not None and not args.process
    table = load_table(
        args.table, **reading, **usual if is_log else schema.get_reader_options(False)
    )
    process = read_process(args.process, args.table, reading | usual)
    with attribute_errors(args.table):
        converted = fitted.preprocessor.convert_table(table.values, process, with_results=False)
    with attribute_errors(args.model, " Give a lower --level."):
        predictions = Predictions(fitted, assessment, converted, args.level, args.explain)

    print_messages(*predictions.describe_inputs())
    result = _round_result(predictions.result, schema.targets).assign(model_id=model.model_id)
    if args.out is None:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    if len(converted.table) != len(table.values):  # A log of single readings gives a row a time.
        times = {
            name: column.astype(str).to_numpy(object) for name, column in converted.table.items()
        }
        table = table._replace(values=converted.table, cells=times)
    write_table(table, result, args.out or sys.stdout)
    print_messages(*predictions.describe_result())


def _round_result(result: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
    """To three digits of the narrowest interval's width: more would claim a precision it lacks."""
    decimals = {"probability": 4}
    for index in range(len(targets)):
        names = [name_column(targets, index, name) for name in ("prediction", "lower", "upper")]
        if names[0] in result and (widths := result[names[2]] - result[names[1]]).any():
            decimals |= dict.fromkeys(names, 3 - math.floor(math.log10(widths[widths > 0].min())))
    return result.round(decimals)
