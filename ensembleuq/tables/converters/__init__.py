"""One converter for each kind of column: `datetime`, `number` and `category`.

Each has ``convert_cells``. The first two also have ``find_rejection``, which returns the reason why
a column is not of their kind, or None. `category` accepts any column.
"""
