"""The user's declarations about a table's columns, and the schema that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ensembleuq.plant.diagnostic import Diagnostic


@dataclass(frozen=True)
class SchemaSettings:
    """The parameters of `PlantModel` that concern columns. With a process log, a time column is
    required and the table needs no input of its own."""

    targets: list[str]
    good: str | None = None
    group: str | None = None
    time: str | None = None
    sample_id: str | None = None
    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    missing: Sequence[float | str] = ()
    zero_if_blank: Sequence[str] = ()
    has_process_log: bool = False


@dataclass
class Schema:
    """The role of each column, and how to read it in later tables.

    Attributes
    ----------
    targets, numbers, categories : list of str
        The columns to predict, and the numeric and categorical inputs.
    good : str or None
        The conforming label, if the targets are grades.
    group, time, sample_id : str or None
        The columns that tie rows together, order them and identify a result.
    set_aside : dict
        The reason for each column that is not used.
    constants : dict
        The set-aside columns that are watched for a change, with their value; "" for a blank.
    zero_if_blank : list of str
        The inputs in which a blank is a dose of zero.
    labels : dict
        The labels seen in each category, watched text column and grade.
    sentinels : dict
        For each column that has any, the values that stand for a missing value.
    spans : dict
        The least and greatest reading of each number, against which later codes are judged.
    qualifiers : dict
        For a target that has one, the column of ``<`` and ``>`` signs that censors it.
    time_parts : dict
        The column of the year, month and so on, if the time is written in parts.
    is_dated, is_group_declared, in_row_order : bool
        Whether the time holds dates, whether the user named the group, and whether rows without
        a time were found to follow one another.
    is_sorted_by_grade : bool
        Whether each grade's rows stand together, so that their order is not that of time.
    decimal, date_order : str or None
        The conventions of the fitted file.
    diagnostics : list of Diagnostic
        What the inference suggests that the user declare.
    """

    targets: list[str]
    good: str | None = None
    group: str | None = None
    time: str | None = None
    sample_id: str | None = None
    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    set_aside: dict[str, Diagnostic] = field(default_factory=dict)
    constants: dict[str, float | str] = field(default_factory=dict)
    zero_if_blank: list[str] = field(default_factory=list)
    labels: dict[str, list[str]] = field(default_factory=dict)
    sentinels: dict[str, list] = field(default_factory=dict)
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    qualifiers: dict[str, str] = field(default_factory=dict)
    time_parts: dict[str, str] = field(default_factory=dict)
    is_dated: bool = False
    is_group_declared: bool = False
    in_row_order: bool = False
    is_sorted_by_grade: bool = False
    decimal: str | None = None
    date_order: str | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def target(self) -> str:
        """The first target."""
        return self.targets[0]

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return self.numbers + self.categories

    @property
    def is_ordered(self) -> bool:
        """Whether later rows are to be predicted from earlier ones."""
        return self.time is not None or self.in_row_order

    @property
    def time_columns(self) -> list[str]:
        """The columns that the time is read from."""
        return list(self.time_parts.values() or filter(None, [self.time]))

    def get_reader_options(self, with_results: bool) -> dict[str, Any]:
        """The arguments with which `read_table` reads a later file as it read the fitted one.

        Parameters
        ----------
        with_results : bool
            If false, an ambiguous target or time is no reason to refuse the file.
        """
        watched_text = [name for name, value in self.constants.items() if isinstance(value, str)]
        kinds = dict.fromkeys([*self.numbers, *self.constants], "number")
        kinds |= dict.fromkeys(self.categories + watched_text, "category")
        identifiers = [n for n in (self.group, self.sample_id) if n and n != self.time]
        options: dict[str, Any] = {"labels": identifiers}
        if with_results or not kinds:
            time_kind = "category" if self.time_parts else "datetime" if self.is_dated else "number"
            kinds |= dict.fromkeys(self.time_columns, time_kind)
        if with_results:
            kinds |= dict.fromkeys(self.targets, "number" if self.good is None else "category")
            kinds |= dict.fromkeys(self.qualifiers.values(), "category")
        conventions = {"usual_decimal": self.decimal, "usual_date_order": self.date_order}
        return options | conventions | {"kinds": kinds}
