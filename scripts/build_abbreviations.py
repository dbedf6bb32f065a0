"""Builds src/text/abbreviations.txt from spaCy's tokenizer exceptions.

Usage, in the directory that build_detection_model.py describes:

    pip install --no-deps --target . spacy==3.8.21
    python3 PATH/scripts/build_abbreviations.py .
"""

import re
import sys
from pathlib import Path

from word_frequencies import SCRIPTS, read_frequencies, read_wordfreq

OUTPUT_PATH = Path(__file__).parent.parent / "src/text/abbreviations.txt"
LEXICON_LANGUAGES = {"de", "en", "es", "fr", "it", "nl", "pt", "ru"}
SPACY_CODES = {"bs": "sr", "hr": "sr", "no": "nb"}
# An abbreviation that is more frequent is probably an ordinary word too, such as Turkish "bul".
MAX_FREQUENCY = 6e-5
# These often end a sentence.
FINAL_ABBREVIATIONS = {"etc", "osv", "vb", "stb"}


def main() -> None:
    root = Path(sys.argv[1])
    english = read_wordfreq(root, "en")
    lines = []
    modeled = " ".join(SCRIPTS.values()).split()
    for language in sorted({*modeled, "bn", "el"} - LEXICON_LANGUAGES):
        path = root / f"spacy/lang/{SPACY_CODES.get(language, language)}/tokenizer_exceptions.py"
        if not path.exists():
            continue
        frequencies = read_frequencies(root, language, english) if language in modeled else {}
        # A quoted string or a line that consists of one word and a period.
        matches = re.findall(
            r'(?:^|")([^\s".\\(){}\d/-]{2,})\.(?:$|")', path.read_text(), re.MULTILINE
        )
        words = {word for word in matches if frequencies.get(word.lower(), 0) < MAX_FREQUENCY}
        if words:
            lines.append(" ".join([language, *sorted(words - FINAL_ABBREVIATIONS)]) + "\n")
    OUTPUT_PATH.write_text("".join(lines))


if __name__ == "__main__":
    main()
