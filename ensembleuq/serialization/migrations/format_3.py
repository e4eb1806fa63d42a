"""Migrate the records of format 3 to format 4."""

from ensembleuq.serialization.records import Record


def migrate_record(record: Record) -> Record:
    """Format 3 kept a log's allowance for later rows in its calibration errors."""
    if record.name == "EnsembleRegressor" and "calibration_" in record.fields:
        return Record(record.name, record.fields | {"reversion_": None})
    return record
