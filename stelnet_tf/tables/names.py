"""The column names that archives use, as data. Letter case and punctuation never matter."""

import re
from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Form:
    """One way to write a quantity, such as `lum` or `log_l`."""

    key: str  # the standard name, and the key of `--column`
    quantity: str
    unit: str
    usual: tuple[float, float]  # a column whose median lies outside holds something else
    aliases: str = ""
    with_unit: str = ""  # names that count only beside a fitting unit: `l` may be a longitude
    log: bool = False
    scale: float = 1.0  # this form's unit in that of the quantity's first form


# fmt: off
FORMS = (
    Form("teff", "teff", "K", (300, inf),
         "teff_val teff_gspphot teff_gspspec st_teff koi_steff star_teff teff_k temperature "
         "effective_temperature",
         with_unit="t temp"),
    Form("log_teff", "teff", "K", (2.4, 6.5), "log10_teff lg_teff log_te log_teff_k", log=True),
    Form("lum", "lum", "solLum", (0, 1e9),
         "luminosity lum_val lum_flame st_lbol lbol lstar l_lsun lum_lsun", with_unit="l"),
    Form("log_l", "lum", "solLum", (-9, 8),
         "log_lum log_luminosity log_lbol log10_l log10_lum lg_l log_l_lsun st_lum", log=True),
    Form("radius", "radius", "solRad", (0, 5000),
         "rad radius_val radius_flame rad_flame radius_gspphot st_rad koi_srad star_radius rstar "
         "r_rsun radius_rsun",
         with_unit="r"),
    Form("log_radius", "radius", "solRad", (-4, 4), "log_rad log_r_rsun", with_unit="log_r", log=True),
    Form("feh", "feh", "", (-9, 2),
         "mh mh_gspphot mh_gspspec st_met st_metfe koi_smet metallicity star_metallicity", log=True),
    Form("logg", "logg", "cm/s2", (-3, 10), "logg_gspphot logg_gspspec st_logg koi_slogg", log=True),
    Form("fbol", "fbol", "erg/(s cm2)", (0, 1e-2)),
    Form("theta_mas", "theta", "mas", (0, inf), "theta_ld"),
    Form("parallax_mas", "parallax", "mas", (0, inf), "parallax plx"),
    Form("mass", "mass", "solMass", (0.05, 70),
         "mass_flame st_mass star_mass mstar m_msun mass_msun", with_unit="m"),
    Form("log_mass", "mass", "solMass", (-1.3, 2), "log_m log_m_msun", log=True),
    Form("age_gyr", "age", "Gyr", (0, 16), "age_flame st_age", with_unit="age"),
    Form("age_myr", "age", "Myr", (0, 16e3), scale=1e-3),
    Form("age_yr", "age", "yr", (1e4, 16e9), scale=1e-9),
    Form("log_age", "age", "yr", (4, 10.3), "log_age_yr", log=True, scale=1e-9),
)

# How a column's companions are named, `{}` being its own name. VizieR's e_ and E_, and b_ and B_,
# differ by case alone, so `keys_of` respells them.
COMPANIONS = {
    "err": "{}err {}error {}unc {}uncertainty {}sigma {}std e{} err{} error{} sig{} sigma{}",
    "below": "{}err2 {}errlo {}errlow {}errlower {}errminus {}errneg {}errormin eneg{}",
    "above": "{}err1 {}errhi {}errhigh {}errup {}errupper {}errplus {}errpos {}errormax epos{}",
    "p16": "{}p16 {}lower {}percentilelower",
    "p84": "{}p84 {}upper {}percentileupper",
}
# fmt: on

# VizieR's prefixes, each with the prefix of the column that it must stand beside.
PREFIXES = {"E": ("e_", "epos{}"), "b": ("B_", "{}lower"), "B": ("b_", "{}upper"), "s": ("", "sigma{}")}
IDENTIFIERS = ("name", "system")
OPTION_KEYS = (*(form.key + end for form in FORMS for end in ("", "_err", "_p16", "_p84")), *IDENTIFIERS)


def simplified(name: object) -> str:
    """`[Fe/H]`, `__Fe_H_` and `FEH` all give `feh`. So does `feh.1`, as a repeated name is read."""
    text = str(name).lower().replace("☉", "sun").replace("⊙", "sun")
    return re.sub(r"\.\d+$|\W|(?<!^st)_", "", text)  # `st_age` is not `stage`


NAMED = {simplified(name): form for form in FORMS for name in (form.key, *form.aliases.split())}
NAMED_WITH_UNIT = {simplified(name): form for form in FORMS for name in form.with_unit.split()}
# Every quantity, error and bound.
MEASURED = {p.format(key) for key in NAMED for p in " ".join(["{}", *COMPANIONS.values()]).split()}


def split_unit(name: object) -> tuple[str, str]:
    """A heading such as `Teff (K)` or `L [Lsun]` as its name and its unit, which may be empty."""
    parts = re.fullmatch(r"(.*\S)\s*(?:\((.*)\)|\[(.*)\])\s*", str(name))
    if not parts or re.search(r"(lo?g(10)?|^[ebs]|^sig(ma)?|^error|err)$", simplified(parts[1])):
        parts = re.fullmatch(r"(.+err(?:or)?)\s*(?:\((.*)\)|\[(.*)\])\s*", str(name), re.IGNORECASE)
    return (parts[1], parts[2] or parts[3] or "") if parts else (str(name), "")


def keys_of(names: tuple[object, ...]) -> list[str]:
    """The simplified name of each column, without its unit."""
    # Where case cannot tell two names apart, VizieR writes b_Teff_x and B_Teff_xa.
    texts = [re.sub(r"^([bB]_.+)_xa?$", r"\1", str(name)) for name in names]
    present, keys = set(texts), []
    for name in texts:
        key = simplified(split_unit(name)[0])
        if name[1:2] == "_" and name[0] in PREFIXES:
            partner, spelling = PREFIXES[name[0]]
            scatter = name[0] == "s" and f"e{name[1:]}" in present
            key = spelling.format(key[1:]) if partner + name[2:] in present and not scatter else key
        keys.append(key)
    return keys
