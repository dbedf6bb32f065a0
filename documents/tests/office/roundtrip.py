"""Translates documents of four writers, and compares them with their sources in LibreOffice.

Usage: roundtrip.py SIDETALK [DIRECTORY]. DIRECTORY keeps the files for inspection.
"""

import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

from writers import convert_files, write_samples

# Each paragraph of the samples has one of these words, and no German text has any.
ENGLISH_WORDS = re.compile(r"\b(the|you|is|have|not|home|another|red)\b", re.IGNORECASE)
# These depend on the length and the word order of the text.
VARIABLE_ELEMENTS = {"span", "s", "soft-page-break"}
TEXT_ENTRIES = re.compile(
    r"word/(document|header\d|footer\d|footnotes|comments|styles)\.xml|docProps/core\.xml"
    r"|ppt/(slides/|notesSlides/|presentation\.xml)|(content|styles|meta)\.xml|.*\.(xhtml|opf|ncx)"
)
LANGUAGE_TAG = re.compile(r"""(?:lang w:val=|\blang=|fo:language=)["'](\w+)|<dc:language>(\w+)""")


def get_local_name(element: ET.Element) -> str:
    return element.tag.rpartition("}")[2]


def check_archive(source: Path, translation: Path) -> None:
    with ZipFile(source) as before, ZipFile(translation) as after:
        layouts = [[(e.filename, e.compress_type) for e in it.infolist()] for it in (before, after)]
        assert layouts[0] == layouts[1], translation.name
        languages = set()
        for name in after.namelist():
            if not TEXT_ENTRIES.match(name):
                assert before.read(name) == after.read(name), (translation.name, name)
            elif not name.endswith("/"):
                ET.fromstring(after.read(name))
                languages |= set(map("".join, LANGUAGE_TAG.findall(after.read(name).decode())))
        assert languages - {"zxx"} == {"de"}, (translation.name, languages)


def read_bodies(path: Path) -> list[ET.Element]:
    """Returns the content of a flat OpenDocument file with its headers, or of an e-book's pages."""
    if path.suffix == ".epub":
        with ZipFile(path) as book:
            names = [name for name in book.namelist() if name.endswith(".xhtml")]
            roots = [ET.fromstring(book.read(name)) for name in names]
    else:
        roots = [ET.parse(path).getroot()]
    elements = (element for root in roots for element in root.iter())
    return [it for it in elements if get_local_name(it) in {"body", "header", "footer"}]


def compare_contents(source: Path, translation: Path) -> None:
    contents = [read_bodies(path) for path in (source, translation)]
    expected, actual = (
        Counter(get_local_name(it) for body in bodies for it in body.iter()) for bodies in contents
    )
    changed = set((expected - actual) + (actual - expected)) - VARIABLE_ELEMENTS
    assert not changed, (translation.name, changed)
    source_text, text = ("".join(t for body in it for t in body.itertext()) for it in contents)
    assert ENGLISH_WORDS.search(source_text), source.name
    assert not ENGLISH_WORDS.search(text), (translation.name, ENGLISH_WORDS.findall(text))
    # LibreOffice exports code to these formats as ordinary text in another font.
    has_code_styles = not source.name.startswith(("libreoffice-pptx", "libreoffice-epub"))
    for code in ["make install", "keep this code"] if has_code_styles else []:
        assert text.count(code) == source_text.count(code), (translation.name, code)
    spans = (it for body in contents[1] for it in body.iter() if len(it) == 0)
    assert any(re.fullmatch(r"rote[sn]?", it.text or "") for it in spans), translation.name


def check_samples(sidetalk: str, directory: Path) -> None:
    pairs = [(path, path.with_stem(f"{path.stem}-de")) for path in write_samples(directory)]
    for source, translation in pairs:
        command = [sidetalk, "translate", "--to", "de", "--input", str(source)]
        subprocess.run([*command, "--output", str(translation)], check=True)
        check_archive(source, translation)
    for suffixes, extension in [((".docx", ".odt"), "fodt"), ((".pptx",), "fodp")]:
        paths = [path for pair in pairs for path in pair if path.suffix in suffixes]
        reopened = convert_files(paths, extension, directory / "reopened")
        for source, translation in zip(reopened[::2], reopened[1::2], strict=True):
            compare_contents(source, translation)
    # LibreOffice writes e-books but cannot open them, so pandoc does.
    for source, translation in pairs:
        if source.suffix == ".epub":
            subprocess.run(
                ["pandoc", translation, "--to", "plain"], check=True, capture_output=True
            )
            compare_contents(source, translation)
    print(f"{len(pairs)} documents have their structure, and no English prose")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        program, output_directory = [*sys.argv[1:], temporary_directory][:2]
        check_samples(program, Path(output_directory).resolve())
