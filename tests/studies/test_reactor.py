import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ensembleuq.studies.reactor import FLOW_RANGE, integrate, simulate


def printed_equations(_minute, state, q):
    ca, t = state
    return [
        (1 - ca) - 7.2e10 * ca * np.exp(-1e4 / t),
        (350 - t) + 1.44e13 * ca * np.exp(-1e4 / t) + 0.01 * q * (1 - np.exp(-700 / q)) * (350 - t),
    ]


@pytest.mark.parametrize("flow", [[100], [100, 95], [104, 104, 104, 92, 110, 110, 99, 99, 101]])
def test_each_flow_acts_over_the_step_after_its_sample(flow):
    states = [(0.1, 438.54)]
    for q in flow[:-1]:
        step = solve_ivp(printed_equations, (0, 0.1), states[-1], "Radau", args=(q,), rtol=1e-10)
        states.append(step.y[:, -1])
    np.testing.assert_allclose(integrate(flow)[["concentration", "temperature"]], states, rtol=1e-5)


def test_the_reaction_survives_the_largest_jump_in_range_but_not_a_flow_of_112():
    assert integrate(np.repeat(FLOW_RANGE, 500))["concentration"].max() < 0.25
    assert integrate([112] * 1000)["concentration"].iloc[-1] > 0.9


def test_simulated_logs_resemble_daisy():
    logs = [simulate(random_state=seed) for seed in range(5)]
    for log in logs:
        assert len(log) == 7500
        assert log["flow"].between(*FLOW_RANGE).all()
        assert np.ptp(log["flow"].to_numpy().reshape(-1, 10), axis=1).max() == 0
    spread = np.mean([log[["flow", "concentration"]].std() for log in logs], axis=0)
    np.testing.assert_allclose(spread, [4.03, 0.0136], rtol=0.15)


def test_the_seed_fixes_the_log():
    assert simulate(300, 1).equals(simulate(300, 1))
    assert not simulate(300, 1).equals(simulate(300, 2))


@pytest.mark.parametrize("flow", [[], [100, np.nan], [100, 0], [[100, 100]]])
def test_impossible_flows_are_refused(flow):
    with pytest.raises(ValueError, match="positive, finite"):
        integrate(flow)
