"""Migrate the records of format 1 to format 2."""

import numpy as np

from ensembleuq.serialization.records import Record, make_record


def migrate_record(record: Record) -> Record:
    """Format 1 stored objects' attributes, and left some numbers of a model in the code."""
    values = dict(record.fields)
    match record.name:
        case "CascadeRegressor" if "x_mean_" in values:
            values["input_scaling_"] = _build_scaling(values.pop("x_mean_"), values.pop("x_gain_"))
            centre, spread = values.pop("y_mean_"), values.pop("y_scale_")
            values["target_scaling_"] = make_record("Scaling", centre=centre, spread=spread)
        case "TransformedInputRegressor" if "x_min_" in values:
            values["scaling_"] = _build_scaling(values.pop("x_min_"), values.pop("x_gain_"))
        case "Calibration":
            values |= {"scales": None, "skew_prior_rows": 10.0, "skew_cap": 9.0}
        case "EnsembleRegressor" if "calibration_" in values:
            values |= dict.fromkeys(["support_", "relatives_", "for_relatives_", "tracker_"])
            values["time_ordered_"] = False
        case "Blend":
            values["least_disagreement"] = 0.1 * values.pop("typical_error") + 1e-12
            values |= {"n_folds": 5, "extrapolation_gain": 2.0}
            axes = np.eye(len(values["steepness"]))
            values["view"] = make_record("View", warp=values["warp"], axes=axes)
        case "ErrorScale":
            values["wave_sizes"] = 1 / np.array([1, 1, 3, 4, 5, 6])
        case "Patch":
            jumps = make_record(
                "Jumps", columns=np.empty(0, int), thresholds=np.empty(0), width=1.0
            )
            fits = zip(values.pop("kernels"), values.pop("weights"), strict=True)
            values["posteriors"] = [
                make_record("Posterior", jumps=jumps, kernel=kernel, weights=weights)
                for kernel, weights in fits
            ]
        case "Kernel":
            values["variances"] = values["variances"] + [0, 0, 0, 0, 1e-6]  # the least noise
            values["shapes"] = ("squared exponential", "Matern 3/2", "exponential")
            values["softening"] = 1e-4
        case "HeldOut":
            values["scale"] = np.diff(values["intervals"]["ensemble"]).ravel()  # in proportion
            values["censored"] = np.zeros(len(values["measured"]), int)
        case "PlantModel" if "encoder_" in values:
            encoder = values["encoder_"].fields
            values |= {"explainer_": _build_explainer(**encoder)} | _build_results(values)
            values |= {"codes_": {}, "known_": _build_known_values(**encoder), "history_": None}
    return Record(record.name, values)


def _build_scaling(centre: np.ndarray, gain: np.ndarray) -> Record:
    spread = np.divide(1, gain, out=np.zeros_like(gain), where=gain > 0)
    return make_record("Scaling", centre=centre, spread=spread)


def _build_explainer(numbers: dict, categories: dict) -> Record:
    """The file kept no rows, so no inputs are known to move together. No gap was minor."""
    inputs: dict[str, Record] = {}
    typical: list[float] = []

    def add(name: str, values: list, encoded: np.ndarray, usual: list[float]) -> None:
        columns = len(typical) + np.arange(len(usual))
        inputs[name] = make_record("Input", columns=columns, values=values, encoded=encoded)
        typical.extend(usual)

    for name, seen in numbers.items():
        low, high = seen["range"]
        values = np.linspace(low, high, 13)
        add(name, values.tolist(), values[:, None], [seen["median"]])
    for name, shares in categories.items():
        encoded = np.eye(len(shares))[:, min(len(shares) - 1, 1) :]
        add(name, list(shares), encoded, encoded[0].tolist())
    alone = [[name] for name in inputs]
    return make_record(
        "Explainer", typical=np.array(typical), inputs=inputs, minor_reach=0.0, together=alone
    )


def _build_results(model: dict) -> dict[str, Record]:
    """The check's rows are the only results that the file kept."""
    check = model["held_out_"].fields
    measured, prediction = check["measured"], check["predicted"]["ensemble"]
    unit = float(np.quantile(abs(measured - prediction) / np.maximum(check["scale"], 1e-100), 0.8))
    follows = np.full(len(measured), model["roles_"].fields["time"] is not None)
    results = {"measured": measured, "prediction": prediction, "spread": unit * check["scale"]}
    scoring = {"softness": 0.03, "prior": (1.0, 0.3), "significance": 0.1}
    return {
        "results_": make_record("Results", **results, groups=check["groups"], follows=follows),
        "scoring_": make_record("Scoring", check_unit=unit, **scoring),
    }


def _build_known_values(numbers: dict, categories: dict) -> Record:
    """Move each range out of the encoder, with format 1's margin. No constant was watched."""
    ranges = {}
    for name, seen in numbers.items():
        low, high = seen.pop("range")
        ranges[name] = low, high, low - 0.2 * (high - low), high + 0.2 * (high - low)
    labels = {name: list(shares) for name, shares in categories.items()}
    return make_record("KnownValues", ranges=ranges, labels=labels, constants={})
