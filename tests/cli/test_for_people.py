"""What `stelnet predict` gives a reader: the report on one star, and the table for a paper."""

import re
import sys

import pytest

from stelnet_tf.cli import main
from stelnet_tf.stars.exact.fitting import Fitter
from stelnet_tf.stars.posterior.flag_meanings import MEANINGS

SUN = "--teff 5772 --teff-err 5 --lum 1 --lum-err 0.03"


@pytest.fixture
def predict(capsys, monkeypatch, tmp_path, mist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stars.csv").write_text("name,teff,lum\n007,5772,1\nb_2,6400,4.5\n")

    def predict(words, model="mist", code=0, terminal=True):
        with monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "isatty", lambda: terminal)
            if model == "mist":
                patch.setattr("stelnet_tf.cli.predict._build", lambda saved, **_: mist)
            assert main(["predict", "--model", model, *words.split()]) == code
        return [" ".join(text.split()) for text in capsys.readouterr()]

    return predict


def test_the_report_gives_pythons_numbers_and_explains_them(predict, mist):
    report, _ = predict(SUN)
    post = mist.predict(teff=5772, teff_err=5, lum=1, lum_err=0.03)
    row = post.summary(quantities=["age_gyr", "mass", "radius"]).iloc[0]
    for name, words in {
        "age_gyr": "Age (.+?) Gyr",
        "mass": "Mass (.+?) Msun",
        "radius": "Radius (.+?) Rsun",
    }.items():
        shown = [float(x) for x in re.search(rf"{words} (\S+) to (\S+)", report).groups()]
        assert shown == pytest.approx([row[f"{name}_p{level}"] for level in (50, 16, 84)], rel=0.03)
    assert "Distance" not in report
    assert "teff 5772 +/- 5 K (error raised to 29)" in report
    assert f"about {1000 * row.age_gyr_if_pre_ms:.0f} Myr old" in report
    assert MEANINGS["age_unconstrained"] in report


def test_the_gain_that_the_report_promises_is_real(predict, mist):
    promised = int(re.search(r"by about (\d+)% with \[Fe/H\] to 0.04", predict(SUN)[0])[1])
    star = {"teff": 5772, "teff_err": 5, "lum": 1, "lum_err": 0.03}
    before = mist.predict(**star).summary(quantities=["age_gyr", "feh"])
    after = mist.predict(**star, feh=before.feh_p50.item(), feh_err=0.04).summary()
    was, now = ((table.age_gyr_p84 - table.age_gyr_p16).item() for table in (before, after))
    assert promised == pytest.approx(100 * (1 - now / was), abs=3)


@pytest.mark.parametrize(
    ("words", "given", "left_out"),
    [
        (
            "--gaia-g 9.61 --gaia-bp 9.95 --gaia-rp 9.10 --parallax-mas 10.2",
            r"Distance 98\.\d+ pc",
            "unknown",
        ),
        (
            f"{SUN} --quantities mass,av --quantiles 0.05,0.5,0.95",
            "90% interval Mass .* Av unknown",
            "Radius",
        ),
        ("--teff 3800 --lum 1", r"Age [\d.]+ Myr .* The star is young", "If you know"),
        (f"{SUN} --stage post", "stage post", "young"),
        ("--teff 4700 --lum 0.45", "bimodal: .* learn whether the star is young", "would narrow"),
        ("--teff 25000 --lum 0.02", "no answer. off_grid: ", "Median"),
        ("stars.csv", "age_gyr_p50", "Median"),
    ],
)
def test_the_report_fits_the_star(predict, words, given, left_out):
    report, _ = predict(words)
    assert re.search(given, report)
    assert left_out not in report


def test_an_old_model_reports_what_it_can_and_says_what_it_cannot_use(predict, tmp_path):
    (tmp_path / "one.csv").write_text("name,teff,lum,numax_uhz\n\x1b[2JA,5772,1,3000\n")
    report, notes = predict("one.csv", model="mist@1.0.0")
    assert report.startswith(r"Star: '\x1b[2JA' Median")
    assert "Radius" not in report
    assert notes.endswith("takes Teff with a luminosity or radius, and cannot use numax_uhz.")


def test_a_pipe_still_gets_csv_of_age_and_mass(predict):
    header = predict(SUN, terminal=False)[0].split()[0]
    assert header.startswith("teff,teff_err,lum,lum_err,age_gyr_p16,")
    assert "radius" not in header


def test_a_tex_file_is_pythons_table(predict, mist, tmp_path):
    predict("stars.csv -o table.tex --phase post")
    text = (tmp_path / "table.tex").read_text()
    assert text == mist.predict("stars.csv", phase="post").to_latex()
    assert re.search(r"\n007 & \$.*\nb\\_2 & \$", text)
    assert "changed to: post-ZAMS" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("many.tex -o table.tex", "up to 1,000 stars"),
        ("many.tex -o many.tex", "never overwritten"),
        ("stars.csv -o table.tex --kde", "Drop --kde"),
        ("stars.csv -o table.tex --quantiles 0.5", "a median and an interval"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused(predict, tmp_path, words, cause):
    (tmp_path / "many.tex").write_text("teff,lum\n" + "5772,1\n" * 1001)
    assert cause in predict(words, code=2)[1]
    assert not (tmp_path / "table.tex").exists()


def test_a_plotted_star_is_fitted_once(predict, monkeypatch, tmp_path):
    fitted, fit = [], Fitter.observations
    monkeypatch.setattr(
        Fitter, "observations", lambda self, stars: fitted.append(len(stars)) or fit(self, stars)
    )
    monkeypatch.setattr("stelnet_tf.stars.survey.stream.EXACT_ROWS", 1)
    predict("stars.csv --exact --plot stars.png -o out.csv")
    assert fitted == [2]
    masses = [float(line.split(",")[7]) for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert masses == pytest.approx([1.0, 1.33], abs=0.1)
