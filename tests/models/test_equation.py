import doctest
import math
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPRegressor

from ensembleuq import NetworkRegressor

VARIANTS = {
    "one layer": {"hidden": (3,)},
    "line": {"hidden": ()},
    "deep with skip": {"hidden": (4, 2), "activation": "logistic", "skip": True},
    "bounded": {"hidden": (2,), "output_activation": "logistic", "skip": True},
    "too long for one cell": {"hidden": (10, 8, 3)},
}
RNG = np.random.default_rng(0)
STANDARD = RNG.normal(size=(60, 4))
X = STANDARD * [3, 1e-7, 1e6, 0] + [2020, 0, -5e6, 7]  # a year, tiny, huge and constant
Y = 700 + 40 * np.tanh(STANDARD[:, 0] - STANDARD[:, 1]) + 9 * STANDARD[:, 2] + RNG.normal(size=60)


@cache
def fit_variant(name):
    return NetworkRegressor(max_iter=20, random_state=0, **VARIANTS[name]).fit(X, Y)


def evaluate_latex(latex, row):
    """Translate each line to Python, and run it."""
    body = latex.removeprefix("\\begin{aligned}\n").removesuffix("\n\\end{aligned}")
    for pattern, replacement in [
        (r" \\\\\n&\\qquad", ""),
        (r" \\times 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\sigma\(z\) &= 1 / \(1 \+ e\^\{-z\}\)", ""),
        (r"\\,", "*"),
        (r"(?<=\d),", "_"),
        (r"\\big[lr]|\\hat|[\\&{}]", ""),
    ]:
        body = re.sub(pattern, replacement, body)
    variables = {f"x_{index + 1}": value for index, value in enumerate(row)}
    variables |= {"tanh": math.tanh, "sigma": lambda z: 1 / (1 + math.exp(-z))}
    exec(body, variables)
    return variables["y"]


def evaluate_formulas(formulas, row):
    """The inputs are in C5 to F5. Excel's arithmetic has Python's precedence, but for powers."""
    cells = {f"{column}5": value for column, value in zip("CDEF", row, strict=True)}
    (output_cell, output), *units = formulas.items()
    for cell, formula in units:
        cells[cell] = eval(formula.removeprefix("="), {"TANH": math.tanh}, cells)
    assert output_cell == "G5"
    guarded = re.fullmatch(r"=IF\(COUNT\(C5:F5\)=4,(.*),NA\(\)\)", output)
    return eval(guarded[1], {"TANH": math.tanh}, cells)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_scikit_learns_network_predicts_the_same_with_these_coefficients(activation):
    network = NetworkRegressor((4, 2), activation, max_iter=10, random_state=0).fit(X, Y)
    reference = MLPRegressor(hidden_layer_sizes=(4, 2), activation=activation).partial_fit(X, Y)
    reference.coefs_, reference.intercepts_ = network.coefs_, network.intercepts_
    np.testing.assert_allclose(reference.predict(X), network.predict(X), rtol=1e-12)
    assert network.output_range_ is None


def test_skip_coefficients_and_the_output_range_complete_the_equation():
    network = fit_variant("bounded")
    hidden = np.tanh(X @ network.coefs_[0] + network.intercepts_[0])
    z = hidden @ network.coefs_[1][:, 0] + network.intercepts_[1] + X @ network.skip_coefs_
    low, high = network.output_range_
    assert (low, high) == pytest.approx((Y.min(), Y.max()))
    np.testing.assert_allclose(low + (high - low) / (1 + np.exp(-z)), network.predict(X))


@pytest.mark.parametrize("name", VARIANTS)
def test_the_latex_equation_gives_the_predictions(name):
    network = fit_variant(name)
    for digits, tolerance in (17, 1e-9), (None, 0.002 * network.spread_[-1]):
        latex = network.to_latex(digits)
        actual = [evaluate_latex(latex, row) for row in X]
        np.testing.assert_allclose(actual, network.predict(X), rtol=0, atol=tolerance)
    assert "x_{4}" not in latex


def test_four_digits_are_too_few_for_an_input_far_from_zero():
    network = fit_variant("one layer")
    assert abs(evaluate_latex(network.to_latex(4), X[0]) - network.predict(X)[0]) > 0.1


def test_a_line_is_printed_as_by_hand_and_column_names_stay_text():
    inputs = pd.DataFrame(STANDARD[:, :2], columns=["glue_%\n\n(a&b)", r"}\input{x}$^"])
    line = NetworkRegressor((), solver="lm", random_state=0).fit(inputs, 3 + inputs @ [2, -1.5e-5])
    assert line.to_latex(2).splitlines()[1:-1] == [
        r"\hat{y} &= 3 + 2\,x_{1} - 1.5 \times 10^{-5}\,x_{2} \\",
        r"x_{1} &= \text{glue\_\% (a\&b)} \\",
        r"x_{2} &= \text{\}\textbackslash{}input\{x\}\$\textasciicircum{}}",
    ]
    assert "glue" not in line.to_formulas()["C2"]


@pytest.mark.parametrize("name", VARIANTS)
def test_the_spreadsheet_formulas_give_the_predictions(name):
    network = fit_variant(name)
    formulas = network.to_formulas("C5")
    assert len(formulas) == (22 if name == "too long for one cell" else 1)
    assert max(map(len, formulas.values())) <= 8192
    actual = [evaluate_formulas(formulas, row) for row in X]
    np.testing.assert_allclose(actual, network.predict(X), rtol=1e-11)


def test_invalid_requests_are_refused():
    wide = NetworkRegressor((), max_iter=1).fit(RNG.normal(size=(5, 400)), np.arange(5))
    with pytest.raises(ValueError, match="exceed Excel's 8192 characters"):
        wide.to_formulas()
    with pytest.raises(ValueError, match="first_cell must be a cell such as 'A2'"):
        wide.to_formulas("A2+1")
    with pytest.raises(ValueError, match="digits must be"):
        wide.to_latex(0)
    with pytest.raises(NotFittedError):
        NetworkRegressor().to_latex()
    assert not hasattr(NetworkRegressor(), "coefs_")


def test_the_manuals_example_runs_and_gives_the_displayed_equation(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    text = Path("book/publishing.md").read_text("utf-8")
    example = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, "page", None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, clear_globs=False)
    assert results.attempted > 0 == results.failed
    assert f"$$\n{example.globs['latex']}\n$$" in text
