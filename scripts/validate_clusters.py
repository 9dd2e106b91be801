#!/usr/bin/env python3
"""Print the figures of docs/how-to/coeval.md, and draw those of its tutorials.

DATA holds clusters/ and stars/ (see docs/reference/data.md).
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import stelnet_tf
from stelnet_tf.models.base import Model
from stelnet_tf.stars.coeval.simulation import Simulator

FIGURES = Path(__file__).parents[1] / "docs/figures"
STRESS_TEST = "NGC 2264"  # it has discs, patchy dust and a spread of ages
AGES = ["age_gyr_p16", "age_gyr_p50", "age_gyr_p84"]
ALPHA_CEN = pd.DataFrame(
    {"teff": [5790, 5260], "teff_err": [30, 50], "lum": [1.519, 0.5002], "lum_err": [0.018, 0.016]}
).assign(feh=0.25, feh_err=0.05)
HYADES_GIANTS = pd.DataFrame(
    {"teff": [4950, 4900, 4980, 4970], "log_l": [1.9, 1.95, 1.85, 1.88], "feh": 0.12}
)
YOUNG_GROUPS = {"pleiades": (0.108, 0.132), "sco_cen": (0.010, 0.017)}
SEISMIC_GYR = {"NGC 6791": 8.3, "NGC 6819": 2.5}
CONFIDENT = 0.6  # dex across an interval
VAGUE_GYR = 9.5  # a star whose interval reaches this says little of its age
WRONG = 0.15  # dex between an interval and the published range


def show(title: str, table: pd.DataFrame) -> None:
    print(f"{title}\n{table.to_string(float_format='{:.3f}'.format)}\n", flush=True)


def members_of(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "clusters/members.csv", dtype={"name": str}).rename(
        columns={"cluster": "system"}
    )


def against_published(model: Model, data: Path, members: pd.DataFrame) -> pd.DataFrame:
    found = stelnet_tf.coeval(members, model).systems.set_index("system")
    known = pd.read_csv(data / "clusters/ages.csv", index_col="cluster").loc[found.index]
    return found[[*AGES, "feh_p50", "av_p50", "flag"]].assign(
        published=known.age_gyr,
        error_dex=np.log10(found.age_gyr_p50 / known.age_gyr),
        overlaps=(found.age_gyr_p16 < known.age_gyr_high) & (found.age_gyr_p84 > known.age_gyr_low),
        published_feh=known.feh,
        published_av=known.av,
    )


def in_short(table: pd.DataFrame) -> dict[str, float]:
    table = table.drop(STRESS_TEST, errors="ignore")
    return {
        "answered": table.error_dex.notna().mean(),
        "rms (dex)": np.sqrt((table.error_dex**2).mean()),
        "worst (dex)": table.error_dex.abs().max(),
        "overlap": table.overlaps.mean(),
    }


def clusters(model: Model, data: Path) -> None:
    table = against_published(model, data, members_of(data))
    show("Clusters, from magnitudes and parallaxes", table)
    show(f"Without {STRESS_TEST}", pd.DataFrame([in_short(table)]))


def cuts(model: Model, data: Path) -> None:
    members = members_of(data).query("system != @STRESS_TEST")
    absolute = members.gaia_g + 5 * np.log10(members.parallax_mas / 100)
    kinds = {
        "absolute G under 6": members[absolute < 6],
        "absolute G over 2": members[absolute > 2],
        "one star in five": members.sample(frac=0.2, random_state=0),
    }
    tables = {name: against_published(model, data, some) for name, some in kinds.items()}
    for name, table in tables.items():
        show(name, table)
    show("Parts of the clusters", pd.DataFrame({name: in_short(x) for name, x in tables.items()}).T)


def subsets(table: pd.DataFrame, sizes: tuple[int, ...], repeats: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    parts = [table.sample(size, random_state=rng) for size in sizes for _ in range(repeats)]
    return pd.concat([part.assign(system=str(index)) for index, part in enumerate(parts)], ignore_index=True)


def young_groups(model: Model, data: Path) -> None:
    for name, (low, high) in YOUNG_GROUPS.items():
        table = pd.read_csv(data / f"stars/{name}.csv")
        show(name, stelnet_tf.coeval(table, model).systems[[*AGES, "other_age_gyr", "p_other_age", "flag"]])
        found = stelnet_tf.coeval(subsets(table, (5, 10, 20, 40, 60), 6), model).systems
        missed = (found.age_gyr_p16 > high * 10**WRONG) | (found.age_gyr_p84 < low / 10**WRONG)
        sure = missed & (found.flag == "") & (found.age_gyr_p84 < found.age_gyr_p16 * 10**CONFIDENT)
        kinds = {
            "subsets": 1,
            "misses": missed,
            "with no flag": missed & (found.flag == ""),
            "confident": sure,
        }
        show(f"Random subsets of {name}", pd.DataFrame(kinds).groupby(found.stars).sum())


def giants(model: Model, data: Path) -> None:
    show("The Hyades giants", stelnet_tf.coeval(HYADES_GIANTS, model).systems[[*AGES, "flag"]])
    field = pd.read_csv(data / "stars/seismic_giants.csv").filter(regex="^(teff|log_l|lum|feh)(_err)?$")
    rows = {}
    kinds = {"with [Fe/H]": field, "without": field.filter(regex="^(?!feh)")}
    # The faintest giants lie where protostars of 2 to 3 Msun do.
    rng = np.random.default_rng(0)
    log_l = rng.uniform(0.6, 1.4, 200)
    kinds["faint, simulated"] = pd.DataFrame({"teff": rng.normal(5150 - 300 * log_l, 100), "log_l": log_l})
    for name, table in kinds.items():
        found = stelnet_tf.coeval(subsets(table, (2, 3, 4, 6, 10, 30), 6), model).systems
        median = found.age_gyr_p50
        rows[name] = {"groups": len(found), "declined": median.isna().sum(), "youngest": median.min()}
    show("Groups of unrelated giants, from Teff and L", pd.DataFrame(rows).T)
    found = stelnet_tf.coeval(data / "clusters/giants.csv", model, columns={"system": "cluster"}).systems
    found["error_dex"] = np.log10(found.age_gyr_p50 / found.system.map(SEISMIC_GYR))
    show("Seismic giants", found[["system", *AGES, "error_dex", "feh_p50", "flag"]])


def pairs(model: Model, data: Path) -> None:
    show("Alpha Centauri", stelnet_tf.coeval(ALPHA_CEN, model).systems[[*AGES, "flag"]])
    table = data / "clusters/wide_binaries.csv"
    found = stelnet_tf.coeval(table, model, flat_in_log_age=False)
    show("Wide binaries", found.systems.groupby("flag").age_gyr_p50.describe())
    alone = found.posterior.summary()[AGES]
    vague = (alone.age_gyr_p84 > VAGUE_GYR).groupby(found.system_of).all().to_numpy()
    kinds = {
        "pairs, flat in log age": stelnet_tf.coeval(table, model).systems[AGES],
        "pairs": found.systems[AGES],
        "their stars alone": alone,
        "pairs that say little of their age": found.systems[AGES][vague],
        "those stars alone": alone[vague[found.system_of]],
    }
    show("Medians", pd.DataFrame({name: [len(x), *x.median()] for name, x in kinds.items()}, ["n", *AGES]).T)


def simulations(model: Model, count: int) -> Iterator[tuple[str, pd.DataFrame, bool]]:
    """Each with its name, and whether to fit it with a prior that is flat in log age."""
    for inputs in ("gaia", "teff and luminosity"):
        simulator = Simulator(model.saved, inputs, np.random.default_rng(2))
        of_field = simulator.systems(10 * count, 2, field=True)
        yield from ((f"2 stars of the field, {inputs}", of_field, in_log) for in_log in (False, True))
        for exact in (False, True):
            for size, systems in ((2, 10 * count), (40, count // (1 + 2 * exact))):
                simulator = Simulator(model.saved, inputs, np.random.default_rng(size), exact=exact)
                yield (
                    f"{size} stars, {inputs}{', exactly on the tracks' * exact}",
                    simulator.systems(systems, size),
                    True,
                )


def calibration(model: Model, count: int) -> None:
    for name, stars, in_log in simulations(model, count):
        found = stelnet_tf.coeval(stars, model, flat_in_log_age=in_log).systems
        truth = stars.groupby("system").true_age_gyr.first().to_numpy()
        rows = pd.DataFrame(
            {
                "held": (found.age_gyr_p16 < truth) & (truth < found.age_gyr_p84),
                "error": np.abs(np.log10(found.age_gyr_p50 / truth)),
                "young": truth < 0.1,
            }
        ).dropna()
        print(
            f"{name}; {found.prior[0]}: {len(rows)} of {len(found)} answered; {rows.held.mean():.0%} hold "
            f"the age, and {rows.held[rows.young].mean():.0%} of the {rows.young.sum()} under 0.1 Gyr; "
            f"median error {rows.error.median():.3f} dex",
            flush=True,
        )


def speed(model: Model, data: Path) -> None:
    tables = {name: stars for name, stars in members_of(data).groupby("system") if len(stars) > 900}
    simulator = Simulator(model.saved, "gaia", np.random.default_rng(0))
    tables["5,000 simulated stars"] = simulator.system(5000, 0.3, av=1.0, distance_pc=1500, lightest=0.3)
    tables["500 pairs, gaia"] = simulator.systems(500, 2)
    tables["500 pairs, teff and luminosity"] = Simulator(
        model.saved, "teff and luminosity", simulator.rng
    ).systems(500, 2)
    for name, table in tables.items():
        start = time.process_time()
        stelnet_tf.coeval(table, model)
        print(f"{name}: {time.process_time() - start:.1f} s of CPU time")


def figures(model: Model) -> None:
    tables = {
        "alpha-centauri": ALPHA_CEN.assign(system="alpha Cen", single=True),
        "gaia-cluster": stelnet_tf.example("gaia_cluster"),
    }
    for name, table in tables.items():
        stelnet_tf.coeval(table, model).plot().savefig(FIGURES / f"{name}.png", dpi=90)


def main() -> None:
    on_data = {check.__name__: check for check in (clusters, cuts, young_groups, giants, pairs, speed)}
    every = [*on_data, "calibration", "figures"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=every, default=every)
    parser.add_argument("--clusters", type=int, default=60, help="how many to simulate for each figure")
    args = parser.parse_args()
    model = stelnet_tf.load(args.model)
    for name in args.only:
        if name == "calibration":
            calibration(model, args.clusters)
        elif name == "figures":
            figures(model)
        else:
            on_data[name](model, args.data)


if __name__ == "__main__":
    main()
