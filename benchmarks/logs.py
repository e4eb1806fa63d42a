"""The drift benchmark's logs: tables whose rows are in time order."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import Table
from ensembleuq.studies.sources import measured

# package/item: (target, inputs or a pattern for their names, which rows, step between rows)
TUNING = {
    "robustbase/NOxEmissions": ("LNOx", "LNOxEm|sqrtWS", None, 11),
    "texmex/winter": ("PM10", "O3|NO2|NO|SO2", None, 1),
    "fpp2/elecdaily": ("Demand", "WorkDay|Temperature", None, 1),
    "modeldata/chem_proc_yield": ("yield", "bio_.*|man_.*", None, 1),
    "fpp2/uschange": ("Consumption", "Income|Production|Unemployment", None, 1),
    "nycflights13/weather": ("pressure", "temp|dewp|wind_speed|visib", "origin == 'EWR'", 11),
    "AER/USMacroG": ("unemp", "gdp|invest|government|tbill|inflation", None, 1),
    "DAAG/bomsoi": ("avrain", "SOI|Jan|Apr|Jul|Oct", None, 1),
    "texmex/summer": ("O3", "NO2|NO|SO2|PM10", None, 1),
    "robustbase/ambientNOxCH": ("lu", "ad|ba|ef|la|re|ri|se|si|st|su|sz|zg", None, 1),
    "mosaicData/Weather": (
        "avg_humidity", "(high|low)_temp|avg_(hg|vis|wind)", "city == 'Chicago'", 1
    ),
    "datasets/airquality": ("Ozone", "Solar.R|Wind|Temp", None, 1),
    "modeldata/Chicago": ("ridership", "(?!ridership|date).*", None, 8),
    "Stat2Data/Marathon": ("PaceMin", "Miles", None, 2),
    "datasets/Seatbelts": ("front", "rear|kms|PetrolPrice", None, 1),
    "Ecdat/Irates": ("r120", "r1|r3|r12", None, 1),
    "mosaicData/Utilities": ("ccf", "temp|billingDays", None, 1),
    "DAAG/bomregions2021": ("mdbAVt", "mdbRain|SOI|IOD|sunspot", None, 1),
    "dslabs/temp_carbon": ("land_anomaly", "ocean_anomaly|carbon_emissions", None, 1),
    "Stat2Data/Hoops": ("GrPoint", "Home|GrAtt|Gr3Att|GrFT|GrOR|GrTO|OppTO", None, 1),
    "ggplot2/txhousing": ("sales", "month|listings|median", "city == 'Austin'", 1),
    "Stat2Data/WalkTheDogs": ("Kcal", "StepCount|Walk", None, 1),
    "Ecdat/Capm": ("rfood", "rdur|rcon|rmrf", None, 1),
    "ggplot2/economics": ("uempmed", "psavert|unemploy", None, 1),
    "crch/RainIbk": ("rain", "rainfc.*", None, 7),
    "Stat2Data/Kershaw": ("EndSpeed", "[HV](Dev|Pos)|Inning", None, 5),
    "wooldridge/barium": ("chnimp", "chempi|gas|rtwex", None, 1),
    "wooldridge/fish": ("avgprc", "speed2|wave2|speed3|wave3", None, 1),
    "wooldridge/traffic2": ("injacc", "pdoacc|unem|wkends", None, 1),
    "DAAG/greatLakes": ("Erie", "michHuron|Ontario", None, 1),
    "mosaicData/Riders": ("riders", "highT|lowT|precip|clouds", None, 1),
    "Ecdat/Tbrate": ("r", "y|pi", None, 1),
    "MASS/geyser": ("duration", "waiting", None, 1),
    "mosaicData/Births78": ("births", "day_of_week|day_of_month", None, 1),
    "datasets/EuStockMarkets": ("DAX", "SMI|CAC|FTSE", None, 3),
    "DAAG/edcT": ("dT", "Deuterium", None, 8),
}  # fmt: skip
# None of these guided the design. Six have fewer than 200 rows.
HELD_BACK = {
    "datasets/beaver1": ("temp", "time|activ", None, 1),
    "HistData/Arbuthnot": ("Males", "Females", None, 1),
    "mosaicData/SnowGR": ("Total", "Dec|Jan", None, 1),
    "wooldridge/fertil3": ("gfr", "pe|pe_1|pe_2", None, 1),
    "fpp2/visnights": ("NSWNthCo", "NSWSthCo|QLDCntrl|VICEstCo", None, 1),
    "fpp2/arrivals": ("NZ", "UK|US", None, 1),
    "AER/PepperPrice": ("white", "black", None, 1),
    "wooldridge/volat": ("pcip", "pcsp|ci3|divyld", None, 1),
    "AER/FrozenJuice": ("price", "ppi|fdd", None, 1),
    "ISLR/Weekly": ("Today", "Lag1|Lag2|Volume", None, 2),
}
SIMULATED_ROWS, CHANGE_AT = 700, 420


def _log(name: str, frame: pd.DataFrame, target: str, inputs: str, step: int, kind: str) -> Table:
    """Every `step`th of the rows that have a result. A gap takes the input's last reading."""
    X = frame.filter(regex=f"^({inputs})$").ffill()
    rows = np.flatnonzero(frame[target].notna() & X.notna().all(axis=1))[::step]
    return Table(name, X.to_numpy(float)[rows], frame[target].to_numpy(float)[rows], kind)


def plant_logs(directory: Path) -> list[Table]:
    years = sorted((directory / "gas_turbine").glob("*.csv"))
    turbine = pd.concat([pd.read_csv(year).rename(columns=str.strip) for year in years])
    column = pd.DataFrame(np.loadtxt(directory / "plant_logs" / "debutanizer.txt")).rename(
        columns=str
    )
    air = pd.read_csv(directory / "plant_logs" / "AirQualityUCI.csv", na_values=[-200])
    digester = pd.read_csv(directory / "plant_logs" / "kamyr-digester.csv")
    sensors = "|".join(turbine.columns[:9])
    return [
        _log("gas turbine, NOx", turbine, "NOX", sensors, 8, "plant"),
        _log("gas turbine, CO", turbine, "CO", sensors, 8, "plant"),
        _log("debutanizer", column, "7", "[0-6]", 3, "plant"),
        _log("air quality, NO2", air.dropna(subset="T"), "NO2(GT)", "PT08.*|T|RH|AH", 7, "plant"),
        _log("digester", digester, "Y-Kappa", "(?!Y-Kappa|Observation).*", 1, "plant"),
    ]


def public_logs(sources: dict[str, tuple], kind: str) -> list[Table]:
    logs = []
    for source, (target, inputs, rows, step) in sources.items():
        frame = measured(*source.split("/"))
        logs.append(_log(source, frame.query(rows) if rows else frame, target, inputs, step, kind))
    return logs


def simulated_log(change: str, seed: int) -> Table:
    """A smooth surface of five inputs, with noise of 0.3, which changes from `CHANGE_AT` on."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (SIMULATED_ROWS, 5))
    noise = rng.normal(0, 0.3, SIMULATED_ROWS)
    since = np.maximum(np.arange(SIMULATED_ROWS) + 1 - CHANGE_AT, 0)
    departure = {
        "steady": 0,
        "step": 1.5 * (since > 0),
        "ramp": 0.01 * since,
        "new slope": -X[:, 1] * (since > 0),
        "noisier": 2 * noise * (since > 0),
    }[change]
    y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + noise + departure
    return Table(f"{change} {seed}", X, y, "steady" if change == "steady" else "simulated")


def simulated_logs() -> list[Table]:
    changes = [simulated_log(change, 0) for change in ("step", "ramp", "new slope", "noisier")]
    return changes + [simulated_log("steady", seed) for seed in range(1, 5)]


def all_logs(directory: Path | None) -> list[Table]:
    public = public_logs(TUNING, "tuning") + public_logs(HELD_BACK, "held back")
    return (plant_logs(directory) if directory else []) + public + simulated_logs()
