"""What the shipped models say of well-known kinds of star, and of bad rows."""

import pickle

import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import stelnet_tf
from stelnet_tf import StelnetError
from stelnet_tf.stars.model import StellarModel
from stelnet_tf.zoo import resolve

SUN = {"teff": 5772, "teff_err": 50, "lum": 1, "lum_err": 0.03, "feh": 0, "feh_err": 0.05}
T_TAURI = {"teff": 3810, "teff_err": 100, "lum": 0.28, "lum_err": 0.026}
NUMBERS = slice("age_gyr_p16", "log_mass_model_err")


@pytest.fixture(scope="module", params=["mist", "mist-dh-tl", "mist-benchmark-tl", "field-benchmark-tl"])
def model(request):
    return StellarModel(resolve(request.param))


def one(model, **star):
    return model.predict(**star).summary().iloc[0]


def test_the_sun(model):
    sun = one(model, **SUN)
    assert sun.age_gyr_p16 < 4.57 < sun.age_gyr_p84
    assert sun.mass_p50 == pytest.approx(1, rel=0.05)


def test_alpha_centauri_a(model):
    star = one(model, teff=5790, teff_err=30, lum=1.519, lum_err=0.018, feh=0.25, feh_err=0.05)
    assert star.age_gyr_p16 < 5.73 < star.age_gyr_p84
    assert star.mass_p50 == pytest.approx(1.1055, rel=0.04)


def test_a_t_tauri_star(model):
    star = one(model, **T_TAURI)
    assert 0.003 < star.age_gyr_p50 < 0.008
    assert star.p_pre_ms > 0.95


def test_a_k_dwarf_has_no_age(model):
    assert "age_unconstrained" in one(model, teff=5050, teff_err=50, lum=0.33, lum_err=0.01).flag


@pytest.mark.parametrize(("teff", "lum"), [(25000, 0.025), (1500, 5e-5)], ids=["white dwarf", "brown dwarf"])
def test_stars_off_the_grid_get_no_number(model, teff, lum):
    star = one(model, teff=teff, lum=lum)
    assert star.flag == "off_grid"
    assert star[NUMBERS].isna().all()


def test_bad_rows_leave_the_others_untouched(mist):
    changes = [{}, {"lum": None}, {"teff": -5772}, {"teff_err": 0}, {"teff_err": 1730}, {"lum_err": None}]
    changes += [{"teff_err": 4000}, {"feh": -3}, {"logg": 1.0, "logg_err": 0.05}, {}]
    table = pd.DataFrame([SUN | change for change in changes], index=list("abcdefghij"))
    found = mist.predict(table).summary()
    pd.testing.assert_frame_equal(found[table.columns], table, check_flags=False)
    flags = ["", "missing", "invalid", "", "", "assumed_errors", "large_errors", "grid_edge", "poor_fit", ""]
    for flag, words in zip(flags, found.flag, strict=True):
        assert flag in words.split(";") if flag else words in ("", "age_unconstrained")
    assert found.mass_p50.isna().tolist() == [flag in ("missing", "invalid") for flag in flags]
    for row in "aj":
        assert found.loc[row, NUMBERS].tolist() == one(mist, **SUN)[NUMBERS].tolist()
    width = found.mass_p84 - found.mass_p16
    assert width["d"] < width["a"] < width["e"]


@pytest.mark.parametrize("prior", [None, stelnet_tf.Prior(age_gyr=(0.01, 9), imf_slope=2.0)])
def test_a_star_does_not_depend_on_its_neighbours(mist, simulated, prior):
    whole = mist.predict(simulated[:1500], prior=prior).results(kde=True, quantities="all")
    for rows in (slice(0, 1), slice(700, 1213), slice(1499, 1500)):
        part = mist.predict(simulated[rows], prior=prior).results(kde=True, quantities="all")
        pd.testing.assert_frame_equal(part, whole[rows].reset_index(drop=True), check_exact=True)


errors = st.none() | st.floats(0, 3)


@given(
    st.floats(2000, 60000),
    st.floats(-4, 7),
    errors,
    errors,
    st.none() | st.floats(-3, 1),
    st.none() | st.floats(-1, 6),
)
def test_any_star_gets_ordered_physical_numbers_or_none(mist, teff, log_l, teff_share, log_l_err, feh, logg):
    star = {
        "teff": teff,
        "teff_err": teff_share and teff_share * teff / 5,
        "log_l": log_l,
        "log_l_err": log_l_err,
    }
    table = pd.DataFrame([star | {"feh": feh, "logg": logg}, *[{"teff": 5772, "log_l": 0}] * 3], dtype=float)
    found = mist.predict(table).summary().iloc[0]
    if found.flag == "off_grid":
        assert found[NUMBERS].isna().all()
    else:
        assert 1e-4 <= found.age_gyr_p16 <= found.age_gyr_p50 <= found.age_gyr_p84 <= 13.8
        assert 0.05 < found.mass_p16 < found.mass_p50 < found.mass_p84 < 600
        assert 0 <= found.p_pre_ms <= 1


def test_tables_of_every_kind_agree(mist, tmp_path):
    table = stelnet_tf.example("stars")
    table.to_csv(tmp_path / "stars.csv", index=False)
    expected = mist.predict(table).results()
    for source in (Table.from_pandas(table), tmp_path / "stars.csv"):
        pd.testing.assert_frame_equal(mist.predict(source).results(), expected)
    assert mist.predict(table[:0]).summary(kde=True).shape[0] == 0


def test_a_pickled_model_gives_the_same_numbers(mist):
    assert one(pickle.loads(pickle.dumps(mist)), **SUN).equals(one(mist, **SUN))


def test_a_table_and_keywords_together_are_refused(mist):
    with pytest.raises(StelnetError, match="Both a table and teff_err"):
        mist.predict(stelnet_tf.example("stars"), teff_err=50)


def test_the_papers_model_shows_its_known_failures(caplog):
    model = StellarModel(resolve("mist-paper"))
    sun, young = model.predict(pd.DataFrame([SUN, T_TAURI])).summary().itertuples()
    assert 3.9 < sun.age_gyr_p50 < 5.9
    assert 0.94 < sun.mass_p50 < 1
    assert young.flag == "older_than_universe"
    assert "ignores error bars" in caplog.text
    with pytest.raises(StelnetError, match="no Bayesian prior"):
        model.predict(**SUN, prior=stelnet_tf.Prior(flat_in_log_age=True))
