import os
import pickle

import numpy as np
import pandas as pd
import pytest

import stelnet_tf
from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.evaluation.kinds_of_input import simulated_kinds
from stelnet_tf.stars.survey.folders import FolderJob, connect
from stelnet_tf.stars.survey.partitions import predict_partitions
from stelnet_tf.stars.survey.stream import Request
from stelnet_tf.stars.survey.workers import unpacked
from tests.stars.survey.fakes import FakeModel, catalogue, expected_mass

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in" / "sky=south").mkdir(parents=True)
    for part in range(6):
        name = f"{'sky=south/' * (part == 5)}part{part}.parquet"
        catalogue(100, first=100 * part).to_parquet(tmp_path / "in" / name)
    return tmp_path / "in"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(folder, name="out", model=None, client=None, **options):
    return FolderJob(folder, folder.parent / name, Request(**options)).run(model or FakeModel(), client)


def test_a_cluster_writes_what_one_process_does_though_a_worker_dies(folder, address):
    model = FakeModel(fatal_teff=4350, marker=folder.parent / "killed")
    with connect(address) as client:
        tally = run(folder, "cluster", model, client)
    assert model.marker.exists()
    assert tally == run(folder, "alone")
    assert tally.rows == 600
    assert contents(folder.parent / "cluster") == contents(folder.parent / "alone")


def test_a_dask_frame_gives_the_same_numbers_though_a_worker_dies(tmp_path, address):
    stars = catalogue(600).set_axis(np.arange(600) * 2)
    model = FakeModel(fatal_teff=4350, marker=tmp_path / "killed")
    lazy = predict_partitions(model, dd.from_pandas(stars, npartitions=6)).summary()
    with connect(address) as client:
        found = client.compute(lazy).result()
    assert model.marker.exists()
    assert found.dtypes.equals(lazy.dtypes)
    assert found["source_id"].equals(stars["source_id"])
    np.testing.assert_array_equal(found["mass_p50"], expected_mass(stars))


def test_workers_give_a_real_models_very_numbers_from_every_kind_of_input(mist, address):
    kinds = simulated_kinds(mist.saved, ["Gaia and 2MASS", "dnu_uhz", "stage", "density_gcc"], 150, seed=0)
    stars = pd.concat([table for _, table in kinds], ignore_index=True).drop(columns=["age_gyr", "mass"])
    prior, options = stelnet_tf.Prior(flat_in_log_age=True), {"kde": True, "quantities": "all"}
    with connect(address):
        found = mist.predict(dd.from_pandas(stars, npartitions=7), prior=prior).summary(**options).compute()
    expected = mist.predict(stars, prior=prior).summary(**options)
    assert expected.mass_p50.notna().all()
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_dtype=False)


def test_a_dask_frame_is_checked_and_keeps_its_units():
    with pytest.raises(StelnetError, match="No Teff"):
        predict_partitions(FakeModel(), dd.from_pandas(catalogue(5).drop(columns="teff")))
    lazy = predict_partitions(FakeModel(), dd.from_pandas(catalogue(5).assign(teff=3.76))).summary()
    with pytest.raises(StelnetError, match="log_teff"):
        lazy.compute()
    stars = catalogue(5)
    scaled = stars.assign(lum=stars["lum"] / 10)
    scaled.attrs["units"] = {"lum": "10 solLum"}
    found = predict_partitions(FakeModel(), dd.from_pandas(scaled, npartitions=2)).summary(kde=True).compute()
    np.testing.assert_allclose(found["mass_mode"], expected_mass(stars), rtol=1e-6)


def test_a_workers_problem_reaches_the_user(folder, address):
    catalogue(5).drop(columns="lum").to_parquet(folder / "part3.parquet")
    with connect(address) as client, pytest.raises(StelnetError, match=r"part3\.parquet: No luminosity"):
        run(folder, client=client)


def test_a_model_is_built_once_in_a_process():
    assert unpacked(pickle.dumps(FakeModel())) is unpacked(pickle.dumps(FakeModel()))


def test_a_rerun_does_only_what_is_missing_or_changed(folder):
    assert run(folder).rows == 600
    assert run(folder).rows == 0
    os.remove(folder.parent / "out" / "part1.parquet")
    catalogue(7).to_parquet(folder / "part2.parquet")
    assert run(folder).rows == 107
    assert len(pd.read_parquet(folder.parent / "out" / "part2.parquet")) == 7


@pytest.mark.parametrize(
    "change", [{"model": FakeModel("b")}, {"kde": True}, {"prior": "flat"}, {"columns": {"feh": ""}}]
)
def test_results_of_different_settings_are_never_mixed(folder, change):
    run(folder)
    before = contents(folder.parent / "out")
    with pytest.raises(StelnetError, match="new output folder"):
        run(folder, **change)
    assert contents(folder.parent / "out") == before


@pytest.mark.parametrize(
    ("name", "cause"), [("in", "overlaps"), ("in/out", "overlaps"), (".", "overlaps"), ("out.csv", "folder")]
)
def test_the_input_folder_is_never_written_to(folder, name, cause):
    with pytest.raises(StelnetError, match=cause):
        run(folder, name)
