"""Make the model a function of its ledger: go back to before a change, and learn from there."""

import numpy as np

from ensembleuq.plant.admission import find_gross_results
from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.fitting import FitSettings, fit_state
from ensembleuq.plant.learning import apply_batch
from ensembleuq.plant.ledger import Entries, Ledger
from ensembleuq.plant.state import Checkpoint

# The latest checkpoints serve the usual late result, and the spaced ones an older correction.
RECENT_CHECKPOINTS = 3
CHECKPOINT_SPACING = 150  # entries
MIN_REVISABLE_ENTRIES = 300


def replay_ledger(
    settings: FitSettings, ledger: Ledger, checkpoints: list[Checkpoint], first_changed: int
) -> tuple[Ledger, list[Checkpoint]]:
    """Bring the checkpoints up to date with a ledger that differs from `first_changed` on."""
    entries, ends = ledger.entries, ledger.find_batch_ends().tolist()
    valid = [
        checkpoint
        for checkpoint in checkpoints
        if checkpoint.entry_count <= first_changed
        and (checkpoint.entry_count in ends or checkpoint.entry_count == ledger.frozen_count)
    ]
    if not valid:
        fitted = _screen_fit_entries(take_rows(entries, np.s_[: ends[0]]), checkpoints[0])
        valid = [Checkpoint(ends[0], fit_state(settings, fitted))]
    for end in (end for end in ends if end > valid[-1].entry_count):
        start, state = valid[-1]
        history = take_rows(entries, np.flatnonzero(~entries.is_withdrawn[:end]))
        if (start := int(np.sum(~entries.is_withdrawn[:start]))) < len(history):
            state = apply_batch(settings, state, history, start)
        valid = _thin_checkpoints([*valid, Checkpoint(end, state)])

    revisable_start = valid[-1].entry_count - MIN_REVISABLE_ENTRIES
    oldest = max(sum(each.entry_count <= revisable_start for each in valid) - 1, 0)
    if not oldest:
        return ledger, valid
    ledger, forgotten_count = ledger.freeze_entries(valid[oldest].entry_count)
    return ledger, [Checkpoint(count - forgotten_count, state) for count, state in valid[oldest:]]


def _thin_checkpoints(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    kept = checkpoints[:1]
    for index, checkpoint in enumerate(checkpoints[1:], 1):
        is_spaced = checkpoint.entry_count - kept[-1].entry_count >= CHECKPOINT_SPACING
        if is_spaced or index >= len(checkpoints) - RECENT_CHECKPOINTS:
            kept.append(checkpoint)
    return kept


def _screen_fit_entries(entries: Entries, earlier: Checkpoint) -> Entries:
    """No forecast can screen a change to the first fit's rows, so a gross one is refused."""
    entries = take_rows(entries, ~entries.is_withdrawn)
    measured, before = (
        entries.observations.targets,
        earlier.state.first_fit.evidence.results.measured,
    )
    is_gross = find_gross_results(measured, before) & ~np.isin(measured, before)
    if (is_refused := is_gross.any(axis=1) & ~entries.is_confirmed).any():
        row = is_refused.argmax()
        raise ValueError(
            f"Row {entries.observations.source_rows[row]} would put the result "
            f"{measured[row, is_gross[row].argmax()]:g} among those of the first fit, which are "
            "far from it. Check its unit; if it is right, fit again."
        )
    return entries
