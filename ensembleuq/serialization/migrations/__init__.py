"""The chain of migrations. Nothing outside this package knows an older format."""

from collections.abc import Callable

from ensembleuq.serialization.migrations import (
    format_1,
    format_2_ensemble,
    format_2_plant,
    format_3,
)
from ensembleuq.serialization.records import Record, map_records

VERSION = 4
# For each format, the steps that take its records to the next format.
MIGRATIONS: dict[int, list[Callable[[Record], Record]]] = {
    1: [format_1.migrate_record],
    2: [
        format_2_plant.migrate_record,
        format_2_ensemble.migrate_record,
    ],
    3: [format_3.migrate_record],
}


def migrate(root: Record, version: int) -> Record:
    """Take a model's record from format `version` to the current one."""
    for source_version in range(version, VERSION):
        for step in MIGRATIONS[source_version]:
            root = map_records(root, step)
    return root
