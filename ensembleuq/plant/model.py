"""The model behind the commands: a table in, predictions and verdicts out."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from ensembleuq.checks import check_level
from ensembleuq.ensemble.regressor import EnsembleRegressor
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.explainer import Predictor
from ensembleuq.plant.fitted import FittedModel, ModelSettings, fit_model
from ensembleuq.plant.flags import TrainingDomain
from ensembleuq.plant.holdout import HeldOut
from ensembleuq.plant.limit_table import build_limit_table
from ensembleuq.plant.prediction import build_predictor
from ensembleuq.plant.preprocessing import select_results
from ensembleuq.plant.release import Release
from ensembleuq.plant.reporting.conclusion import Status, describe_status
from ensembleuq.plant.reporting.messages import format_diagnostics
from ensembleuq.plant.reporting.output import Predictions
from ensembleuq.plant.reporting.summary import History, describe_history, format_summary
from ensembleuq.plant.schema import Schema, SchemaSettings, build_observations
from ensembleuq.plant.schema.cells import convert_to_pandas
from ensembleuq.plant.specification import LimitTable, Specification, build_specification
from ensembleuq.plant.standing_cautions import list_cautions
from ensembleuq.plant.status import Assessment
from ensembleuq.plant.updating import update_model
lazy from ensembleuq.tables.reading import read_table


class PlantModel:
    """The recommended ensemble, fitted to a table as it comes and checked on held-out rows.

    The table may hold numbers, categories, gaps, identifiers and dates. `fit` decides what each
    column is for, and repeats the whole fit on parts of the table to judge it on unseen rows.

    Parameters
    ----------
    target : str or list of str
        The column to predict, or several. Rows without a value, or with a code such as -9999, are
        left out. A result such as ``<0.1`` is kept, as lying beyond its bound.
    group : str, optional
        Rows that share this column's value are held out together, so that the intervals are
        for a new group. By default, rows that share an identifier form the groups and, without
        a time, so do rows that share their inputs and their errors.
    time : str, optional
        Dates or numbers that order the rows; by default the first date-time column. The model
        is then checked on later rows than it was fitted to.
    sample_id : str, optional
        The column by which `update` recognises a sample; by default any column of unique ids.
    ignore : sequence of str
        Columns to set aside, such as results that are not known when a prediction is needed.
    use : sequence of str
        Columns to take as they stand: as inputs although they would be set aside, and with any
        repeated far-out value as a reading.
    missing : sequence of float or str
        Further codes for a gap, in every column. ``"IB=0"`` applies to the column IB alone.
    zero_if_blank : sequence of str
        Columns in which a blank is a dose of zero. Elsewhere a blank is a missing value.
    bounds : (float, float), optional
        The least and the greatest value that the target can take; None for an open end.
    delays : dict, optional
        With a process log: each known delay by sensor, as a time span such as ``"20min"``.
    max_lookback : time span, optional
        With a process log: how far back a reading can matter.
    lower_limit, upper_limit : float, optional
        The least and the greatest result that conforms. Either one adds a verdict to predictions.
    specification : DataFrame or path, optional
        Limits for several targets or products: the columns ``target``, ``lower_limit`` and
        ``upper_limit``, and any that are matched against the data, such as ``Product``.
    product : str or False, optional
        The risk holds within each value of this column. By default these are the specification's
        keys, or else the input that looks most like a product. False holds it on average only.
    good : str, optional
        The target is a grade, and this label conforms. There are then no intervals.
    risk : float, optional
        At most this share of bad rows is expected to pass. It needs a limit or `good`, and
        enough bad rows: 19 for 0.05. Without it, a row passes if it is good at the level.
    random_state : int, default 0
        Seeds the ensemble and the choice of held-out rows.
    verbose : bool, default False
        Show a progress bar on standard error.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> lab = pd.DataFrame({"glue": rng.uniform(8, 10, 40), "resin": ["UF", "MUF"] * 20})
    >>> lab["IB"] = 0.05 * lab.glue + rng.normal(0, 0.005, 40)
    >>> today = pd.DataFrame({"glue": [9.5, 8.3, 9.5], "resin": ["UF", "UF", "PF"]})
    >>> PlantModel("IB").fit(lab).predict(today, lower_limit=0.45)[["note", "verdict"]]
               note    verdict
    0                     pass
    1                     fail
    2  unseen resin  undecided
    """

    fitted_: FittedModel

    def __init__(
        self,
        target: str | Sequence[str],
        *,
        group: str | None = None,
        time: str | None = None,
        sample_id: str | None = None,
        ignore: Sequence[str] = (),
        use: Sequence[str] = (),
        missing: Sequence[float | str] | float = (),
        zero_if_blank: Sequence[str] = (),
        bounds: tuple[float | None, float | None] | None = None,
        delays: Mapping[str, Any] | None = None,
        max_lookback: Any = None,
        lower_limit: float | None = None,
        upper_limit: float | None = None,
        specification: Any = None,
        product: str | Literal[False] | None = None,
        good: str | None = None,
        risk: float | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.target = target if isinstance(target, str) else _convert_to_list(target)
        self.group = group
        self.time = time
        self.sample_id = sample_id
        self.ignore = _convert_to_list(ignore)
        self.use = _convert_to_list(use)
        self.missing = _convert_to_list(missing)
        self.zero_if_blank = _convert_to_list(zero_if_blank)
        self.bounds: Any = None if bounds is None else tuple(bounds)
        self.delays = delays and {sensor: _store_span(span) for sensor, span in delays.items()}
        self.max_lookback = _store_span(max_lookback)
        self.lower_limit = lower_limit
        self.upper_limit = upper_limit
        self.specification = _convert_specification(specification)
        self.product = product
        self.good = good if good is None else str(good)
        self.risk = risk
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, table: Any, process: Any = None) -> Self:
        """Assign the columns' roles, check the method on held-out rows, then fit to all rows.

        Parameters
        ----------
        table : DataFrame
            The inputs and the target. If it is from `read_table`, messages give the rows'
            numbers in the file, and the summary says what the reader left out.
        process : DataFrame or list of DataFrame, optional
            A process log. The model learns how each sensor's past matters at the table's times.
        """
        self.fitted_ = fit_model(self.get_settings(), table, process)
        return self

    def update(
        self,
        table: Any = None,
        process: Any = None,
        *,
        withdraw: Sequence[Any] = (),
        confirm: Sequence[Any] = (),
    ) -> Self:
        """Score the model on newly measured rows, learn from them, and return the model.

        After an error or an interrupt the model is as it was.

        Parameters
        ----------
        table : DataFrame, optional
            The inputs, the target and any time and group. A row that the model has had is
            skipped, or replaces the earlier one if it differs.
        process : DataFrame or list of DataFrame, optional
            The process log for these rows, if the model was fitted with one.
        withdraw, confirm : sequence of str
            Results to forget, and quarantined ones to learn. Each is a sample id, a time, a
            number from a message such as ``"#412"``, or ``"quarantined"`` for all of those.
        """
        keys = _convert_to_list(withdraw), _convert_to_list(confirm)
        self.fitted_ = update_model(self._get_fitted(), self.get_settings(), table, process, *keys)
        return self

    def predict(
        self,
        table: Any,
        confidence_level: float = 0.95,
        lower_limit: float | None = None,
        upper_limit: float | None = None,
        *,
        specification: Any = None,
        risk: float | None = None,
        explain: bool = False,
        process: Any = None,
    ) -> pd.DataFrame:
        """Predict each row of a table.

        Parameters
        ----------
        table : DataFrame
            The inputs, which are matched by name. Other columns may be present.
        confidence_level : float, default 0.95
            Of the two-sided interval, and how sure a fail must be. Without a risk, also a pass.
        lower_limit, upper_limit, specification, risk : optional
            Each replaces the model's own.
        explain : bool, default False
            Add the column ``explanation``, which words the largest parts from `explain`.
        process : DataFrame or list of DataFrame, optional
            The process log, if the model was fitted with one. Without it, `table` is the log.

        Returns
        -------
        DataFrame
            With the table's index and the columns ``prediction``; ``lower`` and ``upper``, the
            two-sided interval for a new measurement; and ``note``, which names any input that is
            missing or unlike those seen. A limit adds ``verdict`` and ``probability``, the chance
            that the row conforms. A grade has only the last three. A row with a note is
            ``undecided``, unless the note says that it was allowed for. Several targets give
            ``IB prediction`` and so on, and the ``limiting property`` of a row that is held back.
            ``attrs`` has the ``model_id``, and whether the model ``may_release`` rows at all.
        """
        check_level(confidence_level)
        assessment = self.assess_evidence(lower_limit, upper_limit, risk, specification)
        converted = self.fitted_.preprocessor.convert_table(table, process, with_results=False)
        result = Predictions(self.fitted_, assessment, converted, confidence_level, explain).result
        result.attrs = {"model_id": self.model_id, "may_release": assessment.may_release}
        return result

    def explain(self, table: Any, process: Any = None, target: str | None = None) -> pd.DataFrame:
        """Split each row's departure from a typical prediction among the inputs.

        Inputs that move together share their part. A part describes the model, and is no cause.

        Parameters
        ----------
        table, process : DataFrame
            As for `predict`.
        target : str, optional
            Which of several targets to explain; by default the first.

        Returns
        -------
        DataFrame
            A column for each input, in the target's unit. A row's parts and ``attrs["typical"]``,
            the prediction for median numbers and the commonest labels, add up to its prediction.
            For a grade they add up to its probability.
        """
        predict, pipeline = (
            self.predictor(target),
            self.fitted_.state.pipelines[self._find_target(target)],
        )
        converted = self.fitted_.preprocessor.convert_table(table, process, with_results=False)
        parts = pipeline.explainer.compute_shapley_values(
            predict, pipeline.encode_rows(converted.rows).X
        )
        parts.attrs["typical"] = float(predict(pipeline.explainer.typical[None])[0])
        return parts.set_axis(converted.table.index)

    def summary(self, lower_limit: float | None = None, upper_limit: float | None = None) -> str:
        """Describe the fit, and the model's state now, in words.

        Parameters
        ----------
        lower_limit, upper_limit : float, optional
            In place of the model's own. With a limit, also say how many rows can be released.
        """
        assessment = self.assess_evidence(lower_limit, upper_limit)
        return format_summary(self.fitted_, assessment, self.model_id)

    def release(
        self,
        lower_limit: float | None = None,
        upper_limit: float | None = None,
        risk: float | None = None,
    ) -> Release | None:
        """The rule behind the verdicts and probabilities; None if nothing says which rows are bad.

        Parameters
        ----------
        lower_limit, upper_limit, risk : float, optional
            Each replaces the model's own.
        """
        return self.assess_evidence(lower_limit, upper_limit, risk).release

    def predictor(self, target: str | None = None) -> Predictor:
        """A function from encoded rows to their predictions or, for a grade, probabilities.

        Parameters
        ----------
        target : str, optional
            Which of several targets; by default the first.
        """
        release = None if self.good is None else self.release()
        return build_predictor(self._get_fitted(), release, self._find_target(target))

    def training_rows(self, table: Any) -> pd.DataFrame:
        """Return the rows that have a target and a group, in time order if there is a time.

        Parameters
        ----------
        table : DataFrame
            The fitted table or a later one. Its codes become gaps, and its unused doses zeros.
        """
        schema, table = self.roles_, convert_to_pandas(table)
        rows, indices = select_results(
            build_observations(table, schema, with_results=True)[0], schema
        )
        numbers = {name: rows.inputs[name] for name in schema.numbers}
        return table.iloc[indices].assign(
            **numbers | dict(zip(schema.targets, rows.targets.T, strict=True))
        )

    @property
    def status_(self) -> Status:
        """Whether the model may release rows now, by its latest evidence, and why."""
        assessment = self.assess_evidence()
        return describe_status(assessment, list_cautions(self.fitted_, assessment))

    @property
    def model_id(self) -> str:
        """A short digest of the model's state. It changes whenever the model learns."""
        return self._get_fitted().compute_id(self.get_settings())

    @property
    def cautions_(self) -> list[str]:
        """What anyone who uses the predictions must know today, the gravest first."""
        return format_diagnostics(list_cautions(self._get_fitted(), self.assess_evidence()))

    @property
    def remarks_(self) -> list[str]:
        """How many rows the fit used, and what was missing."""
        return format_diagnostics(self._get_fitted().remarks)

    @property
    def history_(self) -> History:
        """The ``news`` and ``alarm`` of the last `update`."""
        return describe_history(self._get_fitted())

    @property
    def roles_(self) -> Schema:
        """The schema: the inputs, group and time, and why the other columns were set aside."""
        return self._get_fitted().schema

    @property
    def held_out_(self) -> HeldOut:
        """The first fit's check, of the first target: see its ``scores()``."""
        return self._get_fitted().state.first_fit.checks[0]

    @property
    def checks_(self) -> dict[str, HeldOut]:
        """The first fit's check of each target."""
        return dict(zip(self.roles_.targets, self.fitted_.state.first_fit.checks, strict=True))

    @property
    def delays_(self) -> pd.DataFrame:
        """Each sensor's ``delay`` and ``window``; empty without a process log."""
        features = self._get_fitted().preprocessor.features
        return features.get_delays() if features else pd.DataFrame(columns=["delay", "window"])

    @property
    def codes_(self) -> dict[str, list]:
        """The sentinels: for each column that has any, the values that stand for a gap."""
        return self.roles_.sentinels

    @property
    def decimal_(self) -> str | None:
        """The decimal mark of the file that the table was read from, to read new files alike."""
        return self.roles_.decimal

    @property
    def encoder_(self) -> InputEncoder:
        """Turns observations into the ensemble's matrix."""
        return self.known_.encoder

    @property
    def known_(self) -> TrainingDomain:
        """The training domain: the ranges, labels and constants from which notes are made."""
        return self._get_fitted().state.pipelines[0].domain

    @property
    def ensemble_(self) -> EnsembleRegressor:
        """The first target's ensemble, as it is now."""
        return self._get_fitted().state.pipelines[0].ensemble

    def get_settings(self) -> ModelSettings:
        """The parameters, checked against one another.

        :meta private:
        """
        targets = _convert_to_list(self.target)
        if self.bounds is not None and len(targets) > 1:
            raise ValueError("bounds are for a single target; several each get their natural ones.")
        names = "good", "group", "time", "sample_id", "ignore", "use", "missing", "zero_if_blank"
        return ModelSettings(
            SchemaSettings(targets, **{name: getattr(self, name) for name in names}),
            self._build_specification(),
            self.specification is not None,
            self.product,
            [self.bounds] * len(targets),
            self.delays,
            self.max_lookback,
            self.random_state,
            self.verbose,
        )

    def assess_evidence(
        self,
        lower_limit: float | None = None,
        upper_limit: float | None = None,
        risk: float | None = None,
        specification: Any = None,
    ) -> Assessment:
        """The evidence under the model's specification, with any part of that replaced.

        :meta private:

        Parameters
        ----------
        lower_limit, upper_limit, risk, specification : optional
            As for `predict`.
        """
        fitted, table = self._get_fitted(), _convert_specification(specification)
        given = lower_limit, upper_limit, risk, table
        assessment = Assessment(fitted.schema, fitted.state, self._build_specification(*given))
        if (release := assessment.release) and table is not None:
            release.specification.check_units(assessment.results.measured[release.is_ranked])
        # Only a risk that updates have left without support is a matter for the status.
        if (
            release
            and release.risk
            and (any(x is not None for x in given) or not fitted.state.result_count)
        ):
            release.rule.threshold(release.risk)
        return assessment

    def check_state(self) -> None:
        """Use every part of a loaded model once, so that an inconsistent one raises.

        :meta private:
        """
        self.fitted_.compute_id(self.get_settings())
        Assessment(self.roles_, self.fitted_.state, self._build_specification())
        for pipeline in self.fitted_.state.pipelines:
            pipeline.forecast_encoded(pipeline.explainer.typical[None])

    def _build_specification(
        self,
        lower_limit: float | None = None,
        upper_limit: float | None = None,
        risk: float | None = None,
        table: LimitTable | None = None,
    ) -> Specification | None:
        if table is None and lower_limit is None and upper_limit is None:
            table = self.specification
        if table is None:
            lower_limit = self.lower_limit if lower_limit is None else lower_limit
            upper_limit = self.upper_limit if upper_limit is None else upper_limit
        elif table is self.specification:
            lower_limit, upper_limit = self.lower_limit, self.upper_limit
        targets, risk = _convert_to_list(self.target), self.risk if risk is None else risk
        return build_specification(targets, lower_limit, upper_limit, table, self.good, risk)

    def _get_fitted(self) -> FittedModel:
        if not hasattr(self, "fitted_"):
            raise NotFittedError("This PlantModel is not fitted yet; call fit first.")
        return self.fitted_

    def _find_target(self, target: str | None) -> int:
        if target is not None and target not in self.roles_.targets:
            raise ValueError(f"{target!r} is not a target of this model.")
        return 0 if target is None else self.roles_.targets.index(target)


def _convert_to_list(value: Any) -> list:
    return np.atleast_1d(np.array(value, dtype=object)).tolist()


def _store_span(span: Any) -> Any:
    """A time span as plain data, which a model file can hold."""
    return span if span is None or isinstance(span, int | float | str) else str(pd.Timedelta(span))


def _convert_specification(specification: Any) -> LimitTable | None:
    if isinstance(specification, str | os.PathLike):
        specification = read_table(specification)
    if specification is None or isinstance(specification, LimitTable):
        return specification
    return build_limit_table(specification)
