"""Reads word frequencies for language detection from the packages that carry them."""

import gzip
import importlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

Frequencies = dict[str, float]

MAX_WORDS = 30_000
# Languages that share a script. The others are identified by their script alone.
SCRIPTS = {
    "ARABIC": "ar fa ps sd ur",
    "CJK HIRAGANA KATAKANA IDEOGRAPHIC": "ja zh",
    "CYRILLIC": "ba be bg kk mk mn ru sr uk",
    "DEVANAGARI": "hi mr ne",
    "HEBREW": "he yi",
    "LATIN": "af ast az br bs ca ceb cs cy da de en es et ff fi fr fy ga gd gl ha hr ht hu id ig "
    "ilo is it jv lb lg ln lt lv mg ms nl no nso oc pl pt ro sk sl so sq sr ss su sv sw tl tn tr "
    "uz vi wo xh yo zu",
}
WORDFREQ_CODES = {"bs": "sh", "hr": "sh", "no": "nb", "sr": "sh", "tl": "fil"}
MEDIAWIKI_CODES = {"kk": "kk-cyrl"}
UDHR_PAIRS = """af:afr ast:ast az:azj_latn be:bel br:bre ceb:ceb cy:cym et:est ff:fu[fv] fy:fri
    ga:gle gd:gla gl:glg ha:hau_* ht:hat_* ig:ibo ilo:ilo jv:jav kk:kaz lb:ltz lg:lug ln:lin* mg:plt
    mn:khk mr:mar ne:nep nso:nso oc:lnc ps:pbu so:som sq:als ss:ssw su:sun sw:swh tn:tsn uz:uzn_latn
    wo:wol xh:xho yi:ydd yo:yor zu:zul"""
UDHR_FILES = dict(pair.split(":") for pair in UDHR_PAIRS.split())
SERBIAN_LETTERS = dict(
    zip(
        ["lj", "nj", "dž", *"abvgdđežzijklmnoprstćufhcčš"],
        "љњџабвгдђежзијклмнопрстћуфхцчш",
        strict=True,
    )
)
# These two must match `normalize_word` and `split_words` in the library.
IGNORED_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u093c]")
WORD = re.compile(r"[\u3005\u3040-\u30ff\u3400-\u9fff]|(?:[^\W\d_\u3005-\u9fff]|[\u0900-\u0963])+")
MARKUP = re.compile(r"<[^>]*>|\{\{[^|}]*|\[\[[^|\]]*|https?:\S+|&\w+;")


def count_words(texts: Iterable[tuple[str, float]], language: str) -> Frequencies:
    """Returns the relative frequencies of the words of weighted `texts`."""
    scripts = tuple(
        name for names in SCRIPTS if language in SCRIPTS[names].split() for name in names.split()
    )
    counts: Frequencies = {}
    for text, weight in texts:
        for word in WORD.findall(IGNORED_MARKS.sub("", text.lower().replace("ß", "ss"))):
            counts[word] = counts.get(word, 0) + weight
    alphabet = {
        letter
        for letter in set("".join(counts))
        if unicodedata.name(letter, "").startswith(scripts)
    }
    counts = {word: count for word, count in counts.items() if alphabet.issuperset(word)}
    total = sum(counts.values())
    return {word: count / total for word, count in counts.items()}


def mix_frequencies(parts: list[tuple[Frequencies, float]]) -> Frequencies:
    """Returns the normalized, weighted sum of `parts`."""
    total = sum(sum(part.values()) * weight for part, weight in parts)
    mixture: Frequencies = {}
    for part, weight in parts:
        for word, frequency in part.items():
            mixture[word] = mixture.get(word, 0) + frequency * weight / total
    return mixture


def read_msgpack(path: Path) -> Any:
    with gzip.open(path) as file:
        return importlib.import_module("msgpack").load(file, strict_map_key=False)


def read_wordfreq(root: Path, language: str) -> Frequencies:
    path = root / f"wordfreq/data/small_{WORDFREQ_CODES.get(language, language)}.msgpack.gz"
    if not path.exists():
        return {}
    # After the header, the list at each index has the words whose frequency is -index centibels.
    bins = enumerate(read_msgpack(path)[1:])
    words = ((word, 10 ** (-index / 100)) for index, words in bins for word in words)
    return count_words(islice(words, MAX_WORDS), language)


def read_wikipedia(root: Path, language: str) -> Frequencies:
    path = root / f"langidentify/models/lite/topwords-{language}.txt.gz"
    if not path.exists():
        return {}
    rows = (line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:])
    return count_words(((word, math.exp(float(score))) for word, score in rows), language)


def read_mediawiki(root: Path, language: str, english: Frequencies) -> Frequencies:
    """Reads interface translations, without the English words that they leave untranslated."""
    texts = {
        MARKUP.sub(" ", unicodedata.normalize("NFC", text))
        for path in root.glob(f"usr/**/i18n/**/{MEDIAWIKI_CODES.get(language, language)}.json")
        for key, text in json.loads(path.read_text()).items()
        if key != "@metadata"
    }
    words = count_words(((text, 1) for text in sorted(texts)), language)
    return {
        word: frequency
        for word, frequency in words.items()
        if word not in english or (len(word) < 5 and frequency > english[word])
    }


def read_udhr(root: Path, language: str) -> Frequencies:
    paths = sorted(root.glob(f"package/declaration/{UDHR_FILES.get(language)}.html"))
    texts = (MARKUP.sub(" ", unicodedata.normalize("NFC", path.read_text())) for path in paths)
    return count_words(((text, 1) for text in texts), language)


def add_spelling_variants(root: Path, language: str, words: Frequencies) -> Frequencies:
    """Adds Traditional Chinese, Serbian's other script, or spellings without diacritics."""
    if language == "zh":
        mapping = read_msgpack(root / "wordfreq/data/_chinese_mapping.msgpack.gz")
        # The mapping has rare variants too. Only those of the Big5 character set are in use.
        big5 = {new: chr(old) for old, new in mapping.items() if chr(old).encode("big5", "ignore")}
        variants, weight = [big5.get(word, word) for word in words], 0.3
    elif language == "sr":
        letter = re.compile("|".join(SERBIAN_LETTERS))
        variants = [letter.sub(lambda match: SERBIAN_LETTERS[match[0]], word) for word in words]
        weight = 1.0
    elif language in SCRIPTS["LATIN"].split():
        letters = str.maketrans("ıłđøəɓɗƙɛɔ", "ildoebdkeo")
        variants = [unicodedata.normalize("NFD", word.translate(letters)) for word in words]
        weight = 0.05
    else:
        return words
    respelled = count_words(zip(variants, words.values(), strict=True), language)
    return mix_frequencies([(words, 1), (respelled, weight)])


def read_frequencies(root: Path, language: str, english: Frequencies) -> Frequencies:
    """Returns the word frequencies of `language` from the packages unpacked in `root`."""
    words, wikipedia = read_wordfreq(root, language), read_wikipedia(root, language)
    if WORDFREQ_CODES.get(language) == "sh":
        # wordfreq has one list for Bosnian, Croatian and Serbian.
        words = mix_frequencies([(words, 1), (words | wikipedia, 1)])
    elif not words:
        interface = read_mediawiki(root, language, english)
        words = mix_frequencies([(read_udhr(root, language), 0.4), (interface, 0.6)])
        # The Wikipedia lists omit frequent words that are English too, such as Afrikaans "die".
        omitted = {word: words[word] for word in words if word in english and wikipedia}
        words = mix_frequencies([(words, 1), (omitted | wikipedia, 3)])
    return add_spelling_variants(root, language, words)
