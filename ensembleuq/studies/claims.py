"""A paper's claims beside our values, with verdicts computed from the two."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from docutils.nodes import make_id
lazy from IPython.display import display

from ensembleuq.studies.comparison import Comparison, compare_values, format_printed, is_statement

REPRODUCED = "reproduced"
DIFFERS = "differs"
CONSISTENT = "consistent in the paper"
INCONSISTENT = "inconsistent in the paper"
MISPRINT = "misprint"
ILLUSTRATED = "illustrated on a stand-in"
NOT_SHOWN = "not shown by the stand-in"
INCONCLUSIVE = "inconclusive"
SUSPECTED = "doubted, not proven"
NEEDS_DATA = "needs the authors' data"
VERDICTS = [
    REPRODUCED,
    DIFFERS,
    CONSISTENT,
    INCONSISTENT,
    ILLUSTRATED,
    NOT_SHOWN,
    INCONCLUSIVE,
    SUSPECTED,
    NEEDS_DATA,
    MISPRINT,
]

SURVIVES = "survives"
FAILS = "does not survive"
TRIVIAL = "matched by a trivial model too"
EXTENSION_VERDICTS = [SURVIVES, FAILS, INCONCLUSIVE, TRIVIAL]

MIME_TYPE = "application/vnd.ensembleuq.claims+json"


@dataclass(frozen=True)
class _Claim:
    """One row of the table, as text. An `evidence` field is what its section must show."""

    id: str
    claim: str
    printed: str
    ours: str = ""
    tolerance: str = ""
    verdict: str = ""
    note: str = ""
    section: str = ""
    source: str = ""
    evidence: str = ""
    extension: str = ""
    extension_note: str = ""
    extension_section: str = ""
    extension_evidence: str = ""


FIELDS = [field.name for field in fields(_Claim)]


class Claims:
    """The table of claims that ends a chapter or an appendix.

    Each claim is judged first as its paper scored it (the *replication*). `extend` then adds a
    sterner test of ours (the *extension*), which has a column of its own.

    Name the `section` whose output shows the next values. Then choose the method by where our value
    comes from; it computes the verdict. `reproduce`, `illustrate`, `recompute` and `misprint` take
    ``(id, claim, printed, ours, tolerance=None, *, decimals=None, runs="runs", note="",
    evidence="")``:

    id, claim
        A short label, or several as ``"B01, B03"`` for one discrepancy, and what the paper says.
    printed, ours
        Numbers, short vectors, or two strings that should be equal. Give printed numbers as
        text to keep their digits: ``"0.50"``, ``"0.71, 0.81"``, or a bound such as ``">0.05"``.
        For a statement, word it as the paper does and let `printed` be ``True``. Ours is then a
        boolean, or one for each of several `runs`. Their count is *inconclusive* unless a
        two-sided sign test at 5% tells it from one half.
    tolerance
        The largest absolute difference that counts as agreement (one, or one for each
        number), or a share of the printed value such as ``"5%"``. By default, half a unit
        in the last printed digit.
    decimals
        How to round our numbers for display; by default like the printed ones.
        It may be negative. The verdict uses the unrounded values.
    note
        A few words of evidence, shown under our value.
    evidence
        For a single boolean, the numbers or the words that the section shows for it, if they are
        not those of `note`. Any other value of ours is its own evidence.

    `reproduce` and `illustrate` run a model on data, so they also take:

    trivial
        Required. What each trivial model, such as the mean or a straight line, gives in place
        of `ours`, by name. If one also passes, the extension's column says so.
    source
        The data, if not the chapter's.

    Parameters
    ----------
    paper : str
        The study's short name.
    source : str, optional
        The chapter's data label. The caption lists the claims that use it.

    Examples
    --------
    >>> claims = Claims("Example", source="simulated stand-in")
    >>> claims.section("Fit the network")
    >>> claims.reproduce("X1", "RMSE", "0.060", 0.063, "10%", trivial={"a line": 0.09})
    >>> claims.reproduce("X2", "R", "0.99", 0.992, trivial={"a line": 0.988})
    >>> claims.illustrate("X3", "it wins", True, [True, False, False], trivial={"the mean": False})
    >>> claims.recompute("X4", "range of R", "0.70, 0.81", [0.702, 0.808])
    >>> claims.misprint("X5", "variables left", 30, 37 - 6)
    >>> claims.needs_data("X6", "mean strength", "0.83")
    >>> claims.section("On held-out rows")
    >>> claims.extend("X1", "it beats a line on held-out rows", [False] * 20, runs="seeds")
    >>> print(claims.table[["id", "ours", "verdict", "extension"]].to_csv(index=False))
    id,ours,verdict,extension
    X1,0.063,reproduced,does not survive
    X2,0.99,reproduced,matched by a trivial model too
    X3,holds in 1 of 3 runs,inconclusive,
    X4,"0.70, 0.81",consistent in the paper,
    X5,31,misprint,
    X6,,needs the authors' data,
    <BLANKLINE>
    """

    def __init__(self, paper: str, source: str = "") -> None:
        self.paper = paper
        self.source = source
        self._section = ""
        self._rows: dict[str, _Claim] = {}

    def section(self, heading: str) -> None:
        """Link the claims that follow to the section whose output shows their values.

        Parameters
        ----------
        heading : str
            The section's heading, exactly as written.
        """
        self._section = heading

    def reproduce(self, *comparison: Any, **options: Any) -> None:
        """Ours comes from the paper's own data: *reproduced*, or *differs*.

        Parameters
        ----------
        *comparison, **options
            As described under `Claims`. `trivial` is required.
        """
        self._judge_model(REPRODUCED, DIFFERS, *comparison, **options)

    def illustrate(self, *comparison: Any, **options: Any) -> None:
        """Ours comes from other data, which prove nothing: *illustrated*, or *not shown*.

        Parameters
        ----------
        *comparison, **options
            As described under `Claims`. `trivial` is required.
        """
        self._judge_model(ILLUSTRATED, NOT_SHOWN, *comparison, **options)

    def recompute(self, *comparison: Any, **options: Any) -> None:
        """Ours comes from other things that the paper prints: *consistent*, or *inconsistent*.

        Parameters
        ----------
        *comparison, **options
            As described under `Claims`.
        """
        self._judge(CONSISTENT, INCONSISTENT, {}, "", *comparison, **options)

    def misprint(self, *comparison: Any, **options: Any) -> None:
        """As `recompute`, where a slip changes no conclusion: *consistent*, or *misprint*.

        Parameters
        ----------
        *comparison, **options
            As described under `Claims`.
        """
        self._judge(CONSISTENT, MISPRINT, {}, "", *comparison, **options)

    def doubt(
        self, id: str, claim: str, printed: Any, note: str, source: str = "", evidence: str = ""
    ) -> None:
        """No comparison settles the claim, but there is a reason to doubt it.

        Parameters
        ----------
        id, claim, printed, evidence
            As described under `Claims`.
        note : str
            The reason.
        source : str, optional
            The data behind the reason, if it uses any beyond the paper's printed figures.
        """
        self._add_claim(
            id,
            claim,
            printed,
            verdict=SUSPECTED,
            note=note,
            source=source,
            evidence=evidence or note,
        )

    def needs_data(self, id: str, claim: str, printed: Any, note: str = "") -> None:
        """Nothing can be checked without the authors' data.

        Parameters
        ----------
        id, claim, printed, note
            As described under `Claims`.
        """
        self._add_claim(id, claim, printed, verdict=NEEDS_DATA, note=note)

    def extend(
        self,
        id: str,
        test: str,
        ours: Any,
        tolerance: Any = None,
        *,
        expected: Any = True,
        trivial: Mapping[str, Any] | None = None,
        decimals: int | None = None,
        runs: str = "runs",
        note: str = "",
        evidence: str = "",
    ) -> None:
        """Add our sterner test to a claim: it *survives*, or *does not survive*.

        It links to the current `section`, and leaves the replication's verdict as it is.

        Parameters
        ----------
        id : str
            A claim that has been added.
        test : str
            What we test, and on which data, such as ``"on held-out rows"``.
        expected
            What `ours` should be if the claim survives, given as `printed` is.
        ours, tolerance, trivial, decimals, runs, note, evidence
            As described under `Claims`. `trivial` is optional.
        """
        if id not in self._rows:
            raise ValueError(f"{id}: add the claim as its paper scored it before extend()")
        result, is_trivial, controls = _compare_with_controls(
            id, expected, ours, trivial or {}, tolerance, decimals, runs
        )
        verdict = {True: SURVIVES, False: FAILS, None: INCONCLUSIVE}[result.agreed]
        self._rows[id] = replace(
            self._rows[id],
            extension=TRIVIAL if is_trivial else verdict,
            extension_note=_join_notes(f"{test}: {result.shown}", note, controls),
            extension_section=self._section,
            extension_evidence=_select_evidence(ours, result, evidence or note),
        )

    @property
    def table(self) -> pd.DataFrame:
        """The claims as text, in the order of their ids."""
        return pd.DataFrame([asdict(self._rows[id]) for id in sorted(self._rows)], columns=FIELDS)

    def show(self) -> None:
        """Display the table in a notebook, with a copy as JSON for the scorecard to read."""
        table = self.table
        bundle = {
            "text/html": claims_html(table, self.paper),
            "text/plain": table.to_csv(index=False, lineterminator="\n"),
            MIME_TYPE: {"paper": self.paper, "rows": table.values.tolist()},
        }
        display(bundle, raw=True)

    def _judge_model(
        self,
        if_agreed: str,
        otherwise: str,
        id: str,
        *comparison: Any,
        trivial: Mapping[str, Any] | None = None,
        source: str | None = None,
        **options: Any,
    ) -> None:
        if not trivial:
            raise TypeError(f"{id}: say what a trivial model gives, as trivial={{name: value}}")
        self._judge(
            if_agreed, otherwise, trivial, source or self.source, id, *comparison, **options
        )

    def _judge(
        self,
        if_agreed: str,
        otherwise: str,
        trivial: Mapping[str, Any],
        source: str,
        id: str,
        claim: str,
        printed: Any,
        ours: Any,
        tolerance: Any = None,
        *,
        decimals: int | None = None,
        runs: str = "runs",
        note: str = "",
        evidence: str = "",
    ) -> None:
        result, is_trivial, controls = _compare_with_controls(
            id, printed, ours, trivial, tolerance, decimals, runs
        )
        self._add_claim(
            id,
            claim,
            printed,
            ours=result.shown,
            tolerance=result.tolerance,
            verdict={True: if_agreed, False: otherwise, None: INCONCLUSIVE}[result.agreed],
            note=_join_notes(note, controls),
            source=source,
            evidence=_select_evidence(ours, result, evidence or note),
            extension=TRIVIAL if is_trivial else "",
        )

    def _add_claim(self, id: str, claim: str, printed: Any, **values: str) -> None:
        if not self._section:
            raise ValueError(f"{id}: first name the section that computes it, with section()")
        if is_statement(printed) and not printed:
            raise ValueError(f"{id}: word the claim as the paper does, so that printed is True")
        # Keyed by id, so that running a notebook's cell again replaces its rows.
        self._rows[id] = _Claim(id, claim, format_printed(printed), section=self._section, **values)


def _compare_with_controls(
    id: str, printed: Any, ours: Any, trivial: Mapping[str, Any], *options: Any
) -> tuple[Comparison, bool, str]:
    """Return our comparison, whether a trivial model also agrees, and the controls as text."""
    if any(is_statement(value) != is_statement(printed) for value in [ours, *trivial.values()]):
        raise TypeError(f"{id}: a statement needs a boolean on both sides")
    for name, value in trivial.items():
        # Such a value could never agree, so it would let any claim through.
        if not (is_statement(value) or isinstance(value, str)) and (
            np.isnan(value).any() or np.size(value) != np.size(ours)
        ):
            raise ValueError(f"{id}: {name} needs a number in place of each of ours")
    result = compare_values(printed, ours, *options)
    if not result.agreed:
        return result, False, ""
    controls = {name: compare_values(printed, value, *options) for name, value in trivial.items()}
    passing = {name: control for name, control in controls.items() if control.agreed}
    notes = [f"{name}: {control.shown}" for name, control in (passing or controls).items()]
    return result, bool(passing), _join_notes(*notes)


def _select_evidence(ours: Any, result: Comparison, description: str) -> str:
    return description if is_statement(ours) and np.ndim(ours) == 0 else result.shown


def _join_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))


def claims_html(table: pd.DataFrame, caption: str) -> str:
    """Write claims as HTML, with the misprints in a table of their own.

    Each id and each extension links to its section: on this page, or in the notebook that a
    column ``chapter`` names.
    """
    misprinted = table["verdict"] == MISPRINT
    parts = {
        f"{caption}.": table[~misprinted],
        f"{caption}: misprints, which change no conclusion.": table[misprinted],
    }
    return "\n".join(_format_table(rows, title) for title, rows in parts.items() if len(rows))


def _format_table(rows: pd.DataFrame, caption: str) -> str:
    for source, ids in rows[rows["source"] != ""].groupby("source", sort=False)["id"]:
        caption += f" Data for {', '.join(ids)}: {source}."
    cells = pd.DataFrame([_format_row(row) for _, row in rows.iterrows()])
    if not rows["extension"].any():
        cells = cells.iloc[:, :-1]
    with pd.option_context("display.max_colwidth", None):
        html = cells.to_html(index=False, border=0, classes="claims", justify="left", escape=False)
    return html.replace("<thead>", f"<caption>{escape(caption)}</caption>\n  <thead>", 1)


def _format_row(row: pd.Series) -> dict[str, str]:
    text = row.map(escape)
    page = text.get("chapter", "").replace(".ipynb", ".html")

    def format_link(label: str, section: str) -> str:
        return f'<a href="{page}#{make_id(section)}" title="{escape(section)}">{label}</a>'

    def append_note(value: str, note: str) -> str:
        return "<br>".join(filter(None, [value, note and f"<small>{note}</small>"]))

    extension = text["extension"]
    if row["extension_section"]:
        extension = format_link(extension, row["extension_section"])
    return {
        "id": format_link(text["id"], row["section"]),
        "claim": text["claim"],
        "printed": text["printed"],
        "ours": append_note(text["ours"], text["note"]),
        "tolerance": text["tolerance"],
        "as the paper scored it": text["verdict"],
        "our sterner test": append_note(extension, text["extension_note"]),
    }
