"""Writes cldr.txt, the number words, units and calendar names of M2M100's languages.

The source is Unicode CLDR, read through Babel and ICU:

    micromamba create -p ENVIRONMENT -c conda-forge babel pyicu
    ENVIRONMENT/bin/python src/text/values/data/generate.py

locale.rs describes the format.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from multiprocessing import Pool
from pathlib import Path

import babel
import icu
from babel.core import get_cldr_version
from babel.localedata import exists

# A key of the table, and a form that has this meaning.
Entry = tuple[str, str]

LANGUAGES = """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fil fr fy
    ga gd gl gu ha he hi hr ht hu hy id ig is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn
    mr ms my ne nl no nso oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tn tr uk
    ur uz vi wo xh yi yo zh zu"""
# Locales whose forms are added to their language's, since a model has one code for both.
VARIANTS = {"sr": ["sr_Latn"], "zh": ["zh_Hant"], "pt": ["pt_PT"], "en": ["en_GB", "en_IN"]}
CLDR_UNITS = {
    "length": "kilometer meter centimeter millimeter mile yard foot inch",
    "area": "square-kilometer square-meter square-mile square-foot hectare acre",
    "speed": "kilometer-per-hour mile-per-hour",
    "mass": "tonne kilogram gram milligram microgram pound ounce",
    "volume": "liter deciliter centiliter milliliter gallon pint cup tablespoon teaspoon",
    "temperature": "celsius fahrenheit",
    "duration": "century decade year month week day hour minute second",
    "concentr": "percent",
    "digital": "kilobyte megabyte gigabyte terabyte",
    "power": "watt kilowatt megawatt",
    "energy": "kilowatt-hour",
    "frequency": "hertz kilohertz megahertz gigahertz",
}
# Units whose names are also ordinary nouns. Their abbreviations collide with other terms.
AMBIGUOUS_UNITS = ["pint", "cup"]
# Currencies that share a name. The first one's full name is listed too.
CURRENCIES = {
    "dollar": "USD CAD",
    "euro": "EUR",
    "sterling": "GBP EGP",
    "rupee": "INR PKR",
    "ruble": "RUB BYN",
    "won": "KRW KPW",
    "franc": "CHF DJF",
    "peso": "MXN ARS",
    "krone": "SEK DKK",
    "yen": "JPY",
    "yuan": "CNY",
    "shekel": "ILS",
    "lira": "TRY",
    "zloty": "PLN",
    "hryvnia": "UAH",
    "baht": "THB",
    "dong": "VND",
    "real": "BRL",
    "naira": "NGN",
}
SCALE_EXPONENTS = [2, 3, 4, 5, 6, 7, 8, 9, 12]
UNSPACED_LANGUAGES = ["ja", "km", "lo", "my", "th", "zh"]
MAX_ORDINAL = 31


def clean_form(form: str) -> str:
    """Removes invisible characters and quoting, and normalizes the spaces."""
    return " ".join(re.sub("[\xad\u200b\u200e\u200f\u061c]|'(?=\\.)|(?<=\\.)'", "", form).split())


class Speller:
    """Spells numbers in every gender and case that ICU has rules for."""

    def __init__(self, code: str) -> None:
        self.format = icu.RuleBasedNumberFormat(icu.URBNFRuleSetTag.SPELLOUT, icu.Locale(code))
        locale = self.format.getLocale(icu.ULocDataLocaleType.ACTUAL_LOCALE).getLanguage()
        rule_set_count = (
            self.format.getNumberOfRuleSetNames() if locale == code[:3].strip("_") else 0
        )
        names = map(self.format.getRuleSetName, range(rule_set_count))
        self.rule_sets = [
            name for name in names if not re.search("year|days|verbose|financial", name)
        ]

    def spell_number(self, number: float, is_ordinal: bool = False) -> list[str]:
        forms = []
        for name in self.rule_sets:
            if ("ordinal" in name) == is_ordinal:
                self.format.setDefaultRuleSet(name)
                forms.append(clean_form(self.format.format(number)))
        return [form for form in dict.fromkeys(forms) if not re.search(r"\d", form)]


def is_concatenation(form: str, prefixes: list[str], suffixes: list[str]) -> bool:
    return any(
        form.startswith(prefix) and form[len(prefix) :].strip(" -") in suffixes
        for prefix in prefixes
    )


def list_number_words(speller: Speller) -> Iterator[Entry]:
    """Lists the number words, except those that the parser composes from shorter ones."""
    spell = speller.spell_number
    for number in range(100):
        tens, ones = number // 10 * 10, number % 10
        for is_ordinal in [False, True] if number <= MAX_ORDINAL else [False]:
            for form in spell(number, is_ordinal):
                if number > 20 and is_concatenation(form, spell(tens), spell(ones, is_ordinal)):
                    yield "tens_first", ""
                else:
                    yield f"{'ordinal' if is_ordinal else 'number'} {number}", form
    scales: list[str] = []
    for exponent in SCALE_EXPONENTS:
        smaller_scales = tuple(scales) if exponent > 3 else ()
        for count in [2, 5, 1, 3, 4, 6, 7, 8, 9] if exponent == 2 else [2, 5, 1, 3]:
            count_forms = sorted(spell(count), key=len, reverse=True)
            for form in spell(count * 10**exponent):
                if form.endswith(smaller_scales) or form.startswith(smaller_scales):
                    continue
                pattern = "|".join(
                    f"^{re.escape(word)}| {re.escape(word)}$" for word in count_forms
                )
                scale = re.sub(pattern, "", form, count=1).strip(" -")
                if scale and scale != form or count == 1:
                    scales.append(scale or form)
                    yield f"scale 1e{exponent}", scale or form
                elif exponent <= 3:
                    yield f"number {count}e{exponent}", form
    for negative, positive in zip(spell(-7)[:1], spell(7), strict=False):
        yield "minus", negative.replace(positive, "")
    for decimal, seven in zip(spell(7.7)[:1], spell(7), strict=False):
        if match := re.fullmatch(f"{seven}(.+){seven}", decimal):
            yield "decimal_point", match[1]


def list_compact_scales(locale: babel.Locale) -> Iterator[Entry]:
    for width, patterns_by_plural in locale.compact_decimal_formats.items():
        for patterns in patterns_by_plural.values():
            for magnitude, pattern in patterns.items():
                match = re.fullmatch("([^0]*)(0+)([^0]*)", pattern.pattern.split(";")[0])
                form = clean_form(match[1] + match[3]) if match else ""
                # Abbreviations of one or two letters collide with units and words.
                if match and len(form.strip(".")) > (2 if width == "short" else 0):
                    exponent = len(magnitude) - len(match[2])
                    yield f"scale 1e{exponent}", form
                    if clean_form(match[1]):
                        yield "scale_first", ""


def list_calendar_names(locale: babel.Locale) -> Iterator[Entry]:
    for context in ["format", "stand-alone"]:
        for width in ["wide", "abbreviated"]:
            for month, name in locale.months[context][width].items():
                if match := re.fullmatch(r"(\D+) \d+", name):
                    yield "prefix_unit month", match[1]
                elif match := re.fullmatch(r"\d+(\D+)", name):
                    yield "unit month", match[1]
                elif not re.search(r"\d", name):
                    yield f"name month {month}", name
        for index, name in locale.days[context]["wide"].items():
            if name not in babel.Locale("root").days["format"]["wide"].values():
                yield f"name weekday {index + 1}", name


def list_day_periods(locale: babel.Locale) -> Iterator[Entry]:
    """Lists each period of the day with its central hour."""
    hours = {"am": 5.999, "pm": 17.999, "night1": 0, "night2": 0}
    for period, [rule, *_] in locale._data.get("day_period_rules", {}).get(None, {}).items():
        if "from" in rule and period not in hours:
            hours[period] = (rule["from"] + (rule["before"] - rule["from"]) % 86400 / 2) / 3600 % 24
    for context, key in [("format", "period"), ("stand-alone", "period_hint")]:
        for width in ["wide", "abbreviated"]:
            for period, name in locale.day_periods[context][width].items():
                if period in ["midnight", "noon"]:
                    yield f"time {12 * (period == 'noon')}", name
                elif period in hours and name not in ["AM", "PM"]:
                    yield f"{key} {hours[period]:g}", name


def list_units(locale: babel.Locale) -> Iterator[Entry]:
    root_patterns = babel.Locale("root")._data["unit_patterns"]
    for category, units in CLDR_UNITS.items():
        for unit in units.split():
            cldr_id = f"{category}-{unit}"
            for width in ["long"] if unit in AMBIGUOUS_UNITS else ["long", "short"]:
                patterns = locale._data["unit_patterns"].get(cldr_id, {}).get(width, {})
                # The first form is used in repairs.
                for plural in sorted(patterns, key=lambda name: (name != "many", name != "other")):
                    pattern = patterns[plural]
                    if plural == "per" or pattern in root_patterns[cldr_id]["short"].values():
                        continue
                    prefix, argument, suffix = map(clean_form, pattern.partition("{0}"))
                    form = suffix or prefix
                    if not argument and plural == "two":
                        yield f"name {unit} 2", form
                    elif width == "long" or not re.fullmatch(r"[a-z]{0,2}\.?|[″′\"%]", form, re.I):
                        key = "unit" if suffix or not argument else "prefix_unit"
                        yield f"{key} {unit}", form
                        if unit in AMBIGUOUS_UNITS:
                            yield "ambiguous", form


def list_currencies(locale: babel.Locale) -> Iterator[Entry]:
    """Lists each currency's name, also without its country: "US dollars" and "dollars"."""

    def get_names(code: str) -> list[str]:
        plurals = locale._data["currency_names_plural"].get(code, {})
        names = [plurals.get("other"), *plurals.values(), locale.currencies.get(code)]
        return [clean_form(name) for name in names if name]

    def split_name(name: str) -> list[str]:
        return (
            list(name) if locale.language in UNSPACED_LANGUAGES else name.replace("-", " ").split()
        )

    def find_common_affixes(code: str, other_code: str) -> Iterator[tuple[int, str]]:
        separator = "" if locale.language in UNSPACED_LANGUAGES else " "
        for names in zip(get_names(code), get_names(other_code), strict=False):
            words, other_words = map(split_name, names)
            start, _, length = SequenceMatcher(None, words, other_words).find_longest_match()
            if len(head := separator.join(words[start : start + length])) > 1:
                yield start, head

    is_head_first = any(start == 0 for start, _ in find_common_affixes("INR", "PKR"))
    for currency, codes in CURRENCIES.items():
        code, *other_codes = codes.split()
        names = get_names(code)
        if other_codes:
            heads = [head for _, head in find_common_affixes(code, other_codes[0])]
        else:
            heads = [name.split()[0 if is_head_first else -1] for name in names]
        yield from ((f"unit {currency}", name) for name in heads + names)


def list_formats(locale: babel.Locale) -> Iterator[Entry]:
    symbols = locale.number_symbols["latn"]
    yield "decimal_separator", symbols["decimal"]
    if symbols["group"] in ".,":
        yield "group_separator", symbols["group"]
    if locale.currency_formats["standard"].pattern.startswith("¤"):
        yield "currency_first", ""
    if locale.date_formats["short"].pattern.startswith("d"):
        yield "day_first", ""


def format_section(language: str) -> str:
    entries = list(list_formats(babel.Locale.parse(language)))
    for code in [language, *VARIANTS.get(language, [])]:
        locale = babel.Locale.parse(code)
        entries += list_number_words(Speller(code))
        for list_entries in [
            list_compact_scales,
            list_calendar_names,
            list_day_periods,
            list_units,
            list_currencies,
        ]:
            entries += list_entries(locale)
    forms_by_key: dict[str, dict[str, str]] = {}
    for key, form in entries:
        forms_by_key.setdefault(key, {}).setdefault(clean_form(form).lower(), clean_form(form))
    lines = [f"{key}: {'|'.join(forms.values())}".strip() for key, forms in forms_by_key.items()]
    return "\n".join([f"[{language.replace('fil', 'tl')}]", *lines])


def main() -> None:
    header = (
        f"# Generated by generate.py from CLDR {get_cldr_version()} and ICU {icu.ICU_VERSION}."
        "\n# Copyright Unicode, Inc., under the Unicode License v3: see LICENSE-UNICODE."
    )
    # Babel's cache leaks one locale's inherited names into the next, so each gets a new process.
    with Pool(1, maxtasksperchild=1) as pool:
        sections = pool.map(format_section, filter(exists, LANGUAGES.split()), chunksize=1)
    Path(__file__).with_name("cldr.txt").write_text("\n".join([header, *sections, ""]), "utf-8")


if __name__ == "__main__":
    main()
