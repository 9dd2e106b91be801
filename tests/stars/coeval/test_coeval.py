import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stelnet_tf
from stelnet_tf.cli import main

ALPHA_CEN = pd.DataFrame(
    {"teff": [5790, 5260], "teff_err": [30, 50], "log_l": [0.1816, -0.3009], "log_l_err": 0.01, "feh": 0.25}
)


@pytest.fixture(scope="module")
def found(mist):
    """Systems whose rows are interleaved, and one star that belongs to none."""
    stars = stelnet_tf.example("stars")
    parts = {
        "cluster": stelnet_tf.example("cluster"),
        "$alpha$ Cen": ALPHA_CEN,
        "strangers": stars.iloc[[0, 8]],
        "remnant": pd.DataFrame({"teff": [25000], "log_l": [-1.6]}),
        "unplaced": pd.DataFrame({"teff": [5000, 6000]}),
        "": stars.iloc[[1]],
    }
    table = pd.concat(parts, names=["system", "row"]).reset_index()
    return stelnet_tf.coeval(table.sample(frac=1, random_state=0), mist)


def test_a_cluster_gets_its_age_and_its_field_stars_are_found(found):
    cluster = found.systems.set_index("system").loc["cluster"]
    assert 0.55 < cluster.age_gyr_p16 < 0.7 < cluster.age_gyr_p84 < 0.85
    assert cluster.feh_p50 == pytest.approx(0.1, abs=0.06)
    assert cluster.filter(regex="^(av|distance)").isna().all()
    members = found.members.query("system == 'cluster'").sort_values("row")
    assert (members.flag == "non_member").tolist() == [False] * 30 + [True] * 2
    np.testing.assert_allclose(members.mass_p50[:30], np.geomspace(2.3, 0.7, 30), rtol=0.05)


def test_alpha_centauri(found):
    system = found.systems.set_index("system").loc["$alpha$ Cen"]
    assert system.age_gyr_p16 < 5.3 < system.age_gyr_p84
    members = found.members.query("system == '$alpha$ Cen'").sort_values("row")
    np.testing.assert_allclose(members.mass_p50, [1.106, 0.937], rtol=0.04)
    assert len(found.posterior) == len(found.members)


def test_systems_with_no_common_age_get_no_number(found):
    systems = found.systems.set_index("system")
    declined = {"strangers": "not_coeval", "remnant": "no_answer", "unplaced": "no_answer"}
    assert systems.flag[systems.age_gyr_p50.isna()].to_dict() == declined
    assert (systems.reason[list(declined)] != "").all()
    assert found.members.query("system == 'strangers'").mass_p50.isna().all()
    assert found.members.query("system == 'unplaced'").flag.str.contains("missing").all()


@pytest.mark.parametrize("system", ["cluster", "$alpha$ Cen", "strangers", "unplaced"])
def test_the_plot_says_what_the_table_says(found, system):
    figure, age = found.plot(system), found.systems.set_index("system").age_gyr_p50[system]
    assert ("no age" if np.isnan(age) else f"{age:.3g} Gyr") in figure.get_suptitle()
    assert figure.get_suptitle().startswith(system.replace("$", r"\$"))


def test_the_plot_marks_the_outsiders(found):
    marked = {x.get_label(): len(x.get_offsets()) for x in found.plot("cluster").axes[0].collections}
    assert marked == {"Members": 30, "Outsiders": 2}


def test_the_command_takes_a_known_metallicity_and_an_age_range(tmp_path, capsysbinary):
    ALPHA_CEN.drop(columns="feh").to_csv(tmp_path / "pair.csv", index=False)
    options = ["--age-range", "7", "12", "--feh", "0.2", "--feh-err", "0.02", "-o", f"{tmp_path}/out.csv"]
    assert main(["coeval", f"{tmp_path}/pair.csv", *options, "--plot", f"{tmp_path}/pair.png"]) == 0
    header, row = (line.split(",") for line in capsysbinary.readouterr().out.decode().splitlines())
    assert header[:3] == ["system", "stars", "age_gyr_p16"]
    assert float(row[header.index("feh_p50")]) == pytest.approx(0.2, abs=0.02)
    assert (pd.read_csv(tmp_path / "out.csv").age_gyr_p16 > 7).all()
    assert (tmp_path / "pair.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feh": 3}, "feh is 3"),
        ({"av": "dusty"}, "av is 'dusty'"),
        ({"av": 1, "av_err": -1}, "not negative"),
        ({"feh_err": 0.1}, "without feh"),
        ({"age_gyr": (20, 30)}, "outside the model's"),
        ({"model": "mist-paper"}, "no tracks"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(stelnet_tf.StelnetError, match=message):
        stelnet_tf.coeval(ALPHA_CEN, **options)


def test_too_large_a_system_is_refused(mist):
    with pytest.raises(stelnet_tf.StelnetError, match="up to 5,000"):
        stelnet_tf.coeval(pd.DataFrame({"teff": np.full(5001, 5000), "log_l": 0}), mist)


def test_a_model_without_tracks_borrows_them_and_says_so(caplog):
    with caplog.at_level(logging.WARNING, "stelnet_tf"):
        found = stelnet_tf.coeval(ALPHA_CEN, "mist@1.0.0", age_gyr=(3, 8))
    assert "carries no tracks" in caplog.text
    assert found.model.startswith("mist@2")


def test_the_fit_needs_no_tensorflow():
    fit = "stelnet_tf.coeval(stelnet_tf.example('cluster'), age_gyr=(0.5, 1))"
    code = f"import sys, stelnet_tf; {fit}; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_as_of_the_field_a_pair_that_says_nothing_of_its_age_gets_that_of_its_stars_alone(mist):
    dwarfs = pd.DataFrame({"teff": [4400, 3900], "log_l": [-0.82, -1.17], "feh": 0.0})
    found, ages = (
        stelnet_tf.coeval(dwarfs, mist, flat_in_log_age=False),
        ["age_gyr_p16", "age_gyr_p50", "age_gyr_p84"],
    )
    np.testing.assert_allclose(found.members[ages], found.posterior.summary()[ages], rtol=0.25)


@pytest.mark.parametrize("field", [True, False])
def test_simulated_pairs_hold_their_age_as_often_as_claimed(mist, simulator, field):
    stars = simulator(exact=False).systems(250, 2, field=field)
    systems = stelnet_tf.coeval(stars, mist, flat_in_log_age=not field).systems
    truth = stars.groupby("system").true_age_gyr.first().to_numpy()
    assert 0.6 <= ((systems.age_gyr_p16 < truth) & (truth < systems.age_gyr_p84)).mean() <= 0.8
