"""Read and write tables.

`reading.load_table` takes a file through three steps, and is the place to start:

1. Bytes to a `grid` of cells: `delimited` or `workbooks`. (`parquet` has its columns already.)
2. The grid to named `records`: `header` finds the names, and `excluded_rows` totals and footers.
3. Cells to typed `columns`, by the `converters`, which parse `numbers` and `dates` by `shapes`.

`metadata` records what was left out, and `writing` writes a table back with added columns.
"""
