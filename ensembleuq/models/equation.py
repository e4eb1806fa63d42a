"""A fitted network's equation in the user's units, as LaTeX and as spreadsheet formulas."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from math import prod
from typing import NamedTuple

import numpy as np
lazy from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from ensembleuq.scaling import Scaling
from ensembleuq.training.layers import Architecture

MAX_FORMULA_LENGTH = 8192  # Excel's limit
SPREADSHEET_DIGITS = 15  # Excel ignores any further digits
MIN_LATEX_DIGITS = 4
ROUNDING_TOLERANCE = 1e-3  # of a printed equation, as a share of the target's scale
TERMS_PER_LINE = 4
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)

type Term = tuple[float, str]  # a coefficient and what it multiplies, "" for the intercept


class Equation(NamedTuple):
    """A network with its standardisation folded into the weights.

    `scaling` is that of the training data: the inputs, and last the target.
    """

    architecture: Architecture
    weights: np.ndarray
    scaling: Scaling

    @classmethod
    def from_standardised(
        cls, architecture: Architecture, weights: np.ndarray, scaling: Scaling
    ) -> Equation:
        weights = weights[None].copy()
        matrices, biases, skip = architecture.split_weights(weights)
        centre, gain = scaling.centre[:-1], scaling.gain[:-1]
        matrices[0] *= gain
        biases[0] -= matrices[0] @ centre
        if architecture.skip:
            skip *= gain
            biases[-1] -= skip @ centre
        if architecture.output_activation == "identity":
            for part in matrices[-1], biases[-1], skip:
                part *= scaling.spread[-1]
            biases[-1] += scaling.centre[-1]
        return cls(architecture, weights, scaling)

    def get_coefficients(self) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """Each layer's (inputs, units) matrix and intercepts, and the skip weights if any."""
        matrices, biases, skip = self.architecture.split_weights(self.weights)
        return [matrix[0].T for matrix in matrices], [bias[0] for bias in biases], skip[0]

    def _get_terms(self, layer: int, symbols: Sequence[str], inputs: Sequence[str]) -> list[list]:
        """The terms of each unit in `layer`, whose previous layer is written as `symbols`."""
        matrices, intercepts, skip = self.get_coefficients()
        direct = list(zip(skip, inputs, strict=False)) if layer == len(matrices) - 1 else []
        return [
            [(intercept, ""), *zip(column, symbols, strict=True), *direct]
            for intercept, column in zip(intercepts[layer], matrices[layer].T, strict=True)
        ]

    def _get_output_terms(self, terms: list[Term], apply_logistic: Callable) -> list[Term]:
        if self.architecture.output_activation == "identity":
            return terms
        return [(self.scaling.centre[-1], ""), (self.scaling.spread[-1], apply_logistic(terms))]

    def _find_sufficient_digits(self) -> int:
        """The fewest digits that keep the output, up to two standard deviations from the mean.

        An input far from zero, such as a year, needs more: its term cancels the intercept.
        """
        centre, spread = self.scaling
        offsets = np.random.default_rng(0).uniform(-2, 2, (1, len(centre) - 1, 200))
        inputs = centre[:-1, None] + spread[:-1, None] * offsets

        def evaluate(digits: int) -> np.ndarray:
            round_values = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
            with np.errstate(over="ignore"):
                output = self.architecture.forward(round_values(self.weights), inputs)[-1]
            if self.architecture.output_activation == "identity":
                return output
            return round_values(centre[-1]) + round_values(spread[-1]) * output

        exact, tolerance = evaluate(17), ROUNDING_TOLERANCE * spread[-1]
        candidates = range(MIN_LATEX_DIGITS, 17)
        return next((n for n in candidates if abs(evaluate(n) - exact).max() <= tolerance), 17)

    def format_latex(self, names: Iterable[str], digits: int | None) -> str:
        digits = digits or self._find_sufficient_digits()
        activation = r"\tanh" if self.architecture.activation == "tanh" else r"\sigma"

        def format_number(value: float) -> str:
            mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
            return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa

        def format_sum(terms: list[Term]) -> str:
            lines = batched(
                _format_terms(terms, format_number, r"\,"), TERMS_PER_LINE, strict=False
            )
            return " \\\\\n&\\qquad ".join(map(" ".join, lines))

        def format_call(terms: list[Term], function: str = r"\sigma") -> str:
            return rf"{function}\bigl({format_sum(terms)}\bigr)"

        inputs = symbols = [f"x_{{{i + 1}}}" for i in range(self.architecture.n_inputs)]
        n_layers, lines = len(self.architecture.hidden), []
        for layer in range(n_layers):
            units = self._get_terms(layer, symbols, inputs)
            prefix = f"{layer + 1}," if n_layers > 1 else ""
            symbols = [f"h_{{{prefix}{unit + 1}}}" for unit in range(len(units))]
            for symbol, terms in zip(symbols, units, strict=True):
                lines.append(f"{symbol} &= {format_call(terms, activation)}")
        (output,) = self._get_terms(n_layers, symbols, inputs)
        lines.append(rf"\hat{{y}} &= {format_sum(self._get_output_terms(output, format_call))}")
        if any(r"\sigma" in line for line in lines):
            lines.append(r"\sigma(z) &= 1 / (1 + e^{-z})")
        for symbol, name in zip(inputs, names, strict=False):
            text = " ".join(name.split()).translate(_LATEX_ESCAPES)
            lines.append(rf"{symbol} &= \text{{{text}}}")
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def format_formulas(self, first_cell: str) -> dict[str, str]:
        if not re.fullmatch(r"[A-Z]{1,3}[1-9][0-9]*", first_cell):
            raise ValueError(f"first_cell must be a cell such as 'A2', not {first_cell!r}.")
        row, column = xl_cell_to_rowcol(first_cell)
        n_inputs, n_units = self.architecture.n_inputs, sum(self.architecture.hidden)
        cells = [xl_rowcol_to_cell(row, column + i) for i in range(n_inputs + 1 + n_units)]
        inputs, output_cell, unit_cells = cells[:n_inputs], cells[n_inputs], cells[n_inputs + 1 :]
        # Nested, each unit repeats the whole layer before it: do not build what cannot fit.
        n_nested_terms = prod(self.architecture.hidden, start=n_inputs)
        layouts = [[], unit_cells] if n_nested_terms < MAX_FORMULA_LENGTH else [unit_cells]
        for spare_cells in layouts:
            formulas = self._build_formulas(inputs, output_cell, spare_cells)
            if max(map(len, formulas.values())) <= MAX_FORMULA_LENGTH:
                return formulas
        raise ValueError(
            f"Even with a cell for each unit, a formula would exceed Excel's {MAX_FORMULA_LENGTH} "
            "characters. Use coefs_ and intercepts_ with MMULT instead."
        )

    def _build_formulas(
        self, inputs: list[str], output_cell: str, unit_cells: list[str]
    ) -> dict[str, str]:
        """Without `unit_cells`, the units are nested in the output's formula."""

        def format_sum(terms: list[Term]) -> str:
            parts = _format_terms(terms, lambda value: f"{value:.{SPREADSHEET_DIGITS}G}", "*")
            return "".join(parts).replace(" ", "")

        def format_logistic(terms: list[Term]) -> str:
            return f"(1+TANH(({format_sum(terms)})/2))/2"  # EXP would overflow to #NUM!

        symbols, n_layers = inputs, len(self.architecture.hidden)
        formulas: dict[str, str] = {}
        for layer in range(n_layers):
            symbols = [
                f"TANH({format_sum(terms)})"
                if self.architecture.activation == "tanh"
                else format_logistic(terms)
                for terms in self._get_terms(layer, symbols, inputs)
            ]
            if unit_cells:
                cells = unit_cells[len(formulas) :][: len(symbols)]
                formulas |= zip(cells, symbols, strict=True)
                symbols = cells
        (terms,) = self._get_terms(n_layers, symbols, inputs)
        output = format_sum(self._get_output_terms(terms, format_logistic))
        # A spreadsheet reads a blank cell as zero, which would give a plausible wrong prediction.
        guarded = f"IF(COUNT({inputs[0]}:{inputs[-1]})={len(inputs)},{output},NA())"
        return {cell: f"={text}" for cell, text in ({output_cell: guarded} | formulas).items()}


def _format_terms(
    terms: list[Term], format_number: Callable[[float], str], times: str
) -> list[str]:
    """The intercept, and then each nonzero term with its sign."""
    (intercept, _), *products = terms
    return [format_number(intercept)] + [
        f"{'-' if value < 0 else '+'} {format_number(abs(value))}{times}{symbol}"
        for value, symbol in products
        if value
    ]
