import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from openpyxl import Workbook

from stelnet_tf.errors import StelnetError
from stelnet_tf.stars.catalogue import match_columns
from stelnet_tf.stars.catalogue.forms import STARS
from stelnet_tf.stars.given import stars_from_keywords
from stelnet_tf.tables import read_table
from tests.stars.catalogue.reading import on_hr

CLEAN = "name,id,teff,lum\n007,3312744219987686145,5772,1.25\nb,,4000.5,0.125\nc,12,6000,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read(content, name="stars.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, STARS)

    return read


def zipped(content, *names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_csv_gets_exact_types(read):
    frame = read(CLEAN)
    assert frame["name"].tolist() == ["007", "b", "c"]
    assert frame["id"].tolist() == [3312744219987686145, pd.NA, 12]
    frame.loc[2, "lum"] = 2
    assert frame["lum"].tolist() == [1.25, 0.125, 2]


@pytest.mark.parametrize("ids", [["0025", "0100"], ["101.10", "101.1"], ["99999999999999999999", "1"]])
def test_identifiers_that_a_number_would_change_stay_text(read, ids):
    assert read(f"star_id,teff\n{ids[0]},1\n{ids[1]},2\n")["star_id"].tolist() == ids


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS,
        "\ufeff" + SEMICOLONS.replace("\n", "\r\n"),
        "Teff, luminosity and more;;;\n;;;\n" + SEMICOLONS + ";;;\n",
        "Teff and luminosity of my stars\n\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        "# teff, lum, feh, logg\n" + CLEAN + "# end\n",
        "# " + CLEAN,
        "sep=;\n" + SEMICOLONS,
        f"```csv\n{CLEAN}```\n",
        "+------+----+\n" + CLEAN.replace(",", "|").replace("lum\n", "lum\n+------+----+\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("6000,", "6000"),
        CLEAN.replace("1.25", '"1,25"').replace("4000.5", '"4000,5"').replace("0.125", '"0,125"'),
        CLEAN.replace(",,", ",null,").replace(",\n", ",NaN\n").replace(",", "   "),
        "".join([LINES[0], ",,[K],[Lsun]\n", *LINES[1:]]),
        *(module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)),
        zipped(CLEAN, "stars.csv"),
        CLEAN.encode("utf-16"),
        ("Données de Müller\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("5772", '"5,772"').replace("4000.5", "4 000.5"),
        SEMICOLONS.replace("4000,5", "4.000,5").replace("5772", "5.772"),
        "".join([LINES[0], ",-,-,-\n", *LINES[1:]]),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
    ],
    ids=lambda _: "",
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, content):
    pd.testing.assert_frame_equal(read(content), read(CLEAN))
    np.testing.assert_allclose(on_hr(read(content)).log_l[:2], np.log10([1.25, 0.125]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (b"\x00\x01\x02teff", "not text"),
        (CLEAN.replace("1.25", "1,25"), "Line 2 has 5 cells"),
        (CLEAN.replace("b,", '"b,'), "Line 3 .* quote"),
        ("teff teff_err lum\n5772 50 1\n5000 1\n4000 50 1\n", "Line 3 has 2 cells"),
        ("name teff lum\nHD 1 5772 1\nHD 2 5000 1\n", "Line 2 has 4 cells"),
        ("teff,lum,lum_err\n5772,1,5%\n5000,1,3%\n", "'lum_err' holds text such as '5%'"),
        ("teff;lum\n5772;1.234\n5000;0,5\n", "thousands"),
        ('teff,lum\n"5,772",2\n', "thousands"),
        ("teff,lum,teff\n5772,1,5000\n", "could each give teff"),
        ("5772,1\n5000,0.3\n", "No Teff"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        (zipped("", "a.csv", "b.csv"), "several files"),
        ("# id log(Teff1) err log(Teff2) err\na 3.7 0.1 3.6 0.1\n", "two stars a row"),
    ],
    ids=lambda value: value if len(value) < 20 and isinstance(value, str) else "",
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(read, content, cause):
    with pytest.raises(StelnetError, match=cause):
        on_hr(read(content))


def test_an_empty_row_keeps_its_place_where_nothing_else_identifies_a_star(read):
    frame = read("teff,e_teff,lum\n5772,50,1\n,,\n\n  \n5000,50,1\n")
    np.testing.assert_array_equal(on_hr(frame).teff, [5772, np.nan, 5000])


def test_headings_over_groups_of_columns_are_not_the_header(read):
    frame = read("Temperature,,Luminosity,\nteff,teff_err,lum,lum_err\n5772,50,1,0.1\n")
    assert on_hr(frame).teff_err.tolist() == [50]


def test_vizier_text_gives_its_units(read):
    frame = read(
        "#Column\tTeff\t(I4)\n\nTeff\tLum\tRV\nK\t[Lsun]\t \n----\t-----\t-\n5772\t -0.5\t \n\n#END#\n"
    )
    assert on_hr(frame).log_l.tolist() == [-0.5]


def test_fixed_widths_under_a_rule(read):
    frame = read("name  teff lum\n----- ---- ---\nHD 1  5772 1.5\nHD 2       2.5\n----- ---- ---\n")
    assert (frame["name"].tolist(), frame["lum"].tolist()) == (["HD 1", "HD 2"], [1.5, 2.5])


def test_a_workbook_gives_its_one_sheet_of_stars(tmp_path):
    book = Workbook()
    book.active.append(["Notes on the Teff scale"])
    sheet = book.create_sheet("stars")
    for row in (
        ["My stars"],
        [],
        ["name", "teff", "lum", "lum_err"],
        [None, "K", "Lsun"],
        ["a", 5772, 2, 0.05],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read_table(path, STARS).to_numpy().tolist() == [["a", 5772, 2, 0.05]]
    sheet["D5"].number_format = "0%"
    book.save(path)
    with pytest.raises(StelnetError, match=r"text such as '5\.00%'"):
        on_hr(read_table(path, STARS))
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(StelnetError, match="2 tables"):
        read_table(path, STARS)


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    pd.testing.assert_frame_equal(read_table("-"), read(CLEAN))


def watts():
    return Table(
        {
            "id": MaskedColumn([3312744219987686145, 0], mask=[False, True]),
            "Teff": MaskedColumn([5772, 5000], mask=[False, True], unit="K"),
            "L": [3.828e26, 3.828e27] * u.W,
        }
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.fits", "fits"),
        ("a.vot", "votable"),
        ("a.ecsv", "ascii.ecsv"),
        ("a.csv", "ascii.ecsv"),
        ("a.tbl", "ascii.ipac"),
        ("a.txt", "ascii.mrt"),
        ("a.parquet", "parquet"),
        ("", Table),
        ("", QTable),
    ],
)
def test_what_astropy_writes_keeps_its_units_masks_and_ids(tmp_path, name, kind):
    if name:
        watts().write(tmp_path / name, format=kind)
    frame = read_table(tmp_path / name if name else kind(watts()))
    stars = on_hr(frame)
    assert frame["id"].tolist() == [3312744219987686145, pd.NA]
    np.testing.assert_allclose([stars.teff, stars.log_l], [[5772, np.nan], [0, 1]], atol=1e-9)


def test_masks_in_columns_of_their_own_and_structured_arrays(tmp_path):
    watts().write(tmp_path / "a.fits", serialize_method="data_mask")
    np.testing.assert_array_equal(on_hr(read_table(tmp_path / "a.fits")).teff, [5772, np.nan])
    Table({"teff": [5772.0], "lum": [10.0]}).write(tmp_path / "b.fits")
    assert on_hr(read_table(fits.getdata(tmp_path / "b.fits"))).log_l.tolist() == [1]


@pytest.mark.filterwarnings("ignore:.*Invalid unit string")
def test_voparquet_gives_its_units(tmp_path):
    units = {"Teff": "K", "Lum": "dex(solLum)"}
    metadata = {name: {"unit": unit, "ucd": "phys", "utype": "none"} for name, unit in units.items()}
    Table({"Teff": [5772.0], "Lum": [0.5]}).write(
        tmp_path / "a.parquet", format="parquet.votable", metadata=metadata
    )
    assert on_hr(read_table(tmp_path / "a.parquet")).log_l.tolist() == [0.5]


def test_fits_with_text_rows_scaled_integers_and_arrays(tmp_path):
    text = [
        fits.Column("Teff", "I5", null="-999", array=[5772, -999]),
        fits.Column("lum", "F6.2", array=[1, 2]),
    ]
    fits.TableHDU.from_columns(text).writeto(tmp_path / "text.fits")
    assert read_table(tmp_path / "text.fits")["Teff"].tolist() == [5772, pd.NA]
    ragged = np.array([np.arange(1), np.arange(3)], object)
    ids = np.array([2**64 - 1, 5], "uint64")
    Table({"id": ids, "pair": [[1, 2], [3, 4]], "ragged": ragged, "ok": [True, False]}).write(
        tmp_path / "b.fits"
    )
    frame = read_table(tmp_path / "b.fits")
    assert frame["id"].tolist() == ids.tolist()
    assert [list(frame[name][1]) for name in ("pair", "ragged")] == [[3, 4], [0, 1, 2]]
    assert frame["ok"].tolist() == [True, False]


def test_fits_without_exactly_one_whole_table_is_refused(tmp_path, read):
    watts().write(tmp_path / "a.fits")
    content = (tmp_path / "a.fits").read_bytes()
    for broken, cause in [
        (content[:2880], "0 tables"),
        (content + content[2880:], "2 tables"),
        (content[:5770], "cut short"),
    ]:
        with pytest.raises(StelnetError, match=cause):
            read(broken)


def test_keywords_broadcast_and_convert():
    frame = stars_from_keywords({"teff": 5.772 * u.kK, "lum": [1, None, "x"], "feh": None})
    stars = on_hr(frame)
    assert list(frame) == ["teff", "lum"]
    assert stars.teff[:2] == pytest.approx([5772, 5772])
    assert stars.invalid.tolist() == [False, False, True]
    masked = stars_from_keywords(
        {"teff": np.ma.array([5000, 1], mask=[0, 1]), "lum": [1 * u.Lsun, 2 * u.Lsun]}
    )
    np.testing.assert_array_equal(on_hr(masked).teff, [5000, np.nan])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"teff": 5772, "lumm": 1}, "Did you mean 'lum'"),
        ({"teff": [1, 2], "lum": [1, 2, 3]}, "teff has 2, lum has 3"),
        ({"teff": [[1, 2]]}, "shape"),
        ({}, "No stars"),
    ],
)
def test_bad_keywords_are_refused(keywords, cause):
    with pytest.raises(StelnetError, match=cause):
        stars_from_keywords(keywords)


@pytest.mark.parametrize(
    ("name", "rows", "row", "teff", "log_l"),
    [
        ("gaia_dr2_archive_m45.csv", 200, 2, 5249.5, 0.2185),
        ("vizier_gaia_dr2_hyades_pipe.csv", 109, 0, 6561, 1.9026),
        ("vizier_mann2015.fit", 50, 0, 2864, -2.9497),
        ("aas_somers2017_mrt.txt", 83, 0, 6513, 0.4242),
        ("exoplanet_archive_planets.csv", 100, 0, 4742, 2.243),
        ("mast_tic8.csv", 100, 0, 3959, -1.0701),
        ("ipac_exocat.tbl", 1, 0, 4626, -0.6778),
        ("params_v4.dat", 2307, 0, 6572, 0.8271),
    ],
)
def test_files_as_archives_give_them(data, name, rows, row, teff, log_l):
    stars = on_hr(read_table(data / "stars" / "native" / name, STARS))
    assert (len(stars.teff), stars.teff[row]) == (rows, teff)
    assert stars.log_l[row] == pytest.approx(log_l, abs=5e-5)


def test_series_pair_by_their_index():
    teff, lum = pd.Series({"a": 5850.0, "b": 5120.0}), pd.Series({"b": 0.4, "a": 1.28})
    frame = stars_from_keywords({"teff": teff, "lum": lum, "feh": 0})
    assert frame["lum"].to_dict() == {"a": 1.28, "b": 0.4}
    with pytest.raises(StelnetError, match="index of 'lum'"):
        stars_from_keywords({"teff": teff, "lum": lum.reset_index(drop=True)})


def test_every_real_table_with_enough_inputs_is_read_without_its_answers(data):
    paths = [path for folder in ("field", "clusters") for path in (data / folder).glob("*.csv")]
    for path in (path for path in paths if "ages" not in path.name):
        used = match_columns(read_table(path, STARS)).names
        assert not [name for name in used if re.search("_true|_derived|mass|^age", name)], path.name
    assert paths


def test_debcat_is_told_apart(data):
    with pytest.raises(StelnetError, match="two stars a row"):
        on_hr(read_table(data / "stars" / "native" / "debs.dat", STARS))


@pytest.mark.parametrize("interruption", ["", "# two\n", "\t \r\n"])
def test_a_long_table_between_runs_of_blanks(tmp_path, interruption):
    rows = [f"  {4000 + i % 3000}\t   {i}.5 \r\n" for i in range(70_000)]
    rows.insert(60_000, interruption)
    (tmp_path / "stars.txt").write_bytes(("teff lum\r\n" + "".join(rows)).encode())
    found = read_table(tmp_path / "stars.txt", STARS)
    np.testing.assert_array_equal(
        found.to_numpy().T, [4000 + np.arange(70_000) % 3000, np.arange(70_000) + 0.5]
    )
