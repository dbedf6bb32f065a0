"""Writes sample documents with pandoc, python-docx, python-pptx and LibreOffice."""

import subprocess
from pathlib import Path

import docx
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.util import Inches

TEXT_BOX = f"""<w:r {nsdecls("w")} xmlns:v="urn:schemas-microsoft-com:vml"><w:pict>
<v:shape type="#_x0000_t202" style="position:absolute;margin-top:40pt;width:200pt;height:40pt">
<v:textbox><w:txbxContent><w:p><w:r><w:t>The window is open.</w:t></w:r></w:p></w:txbxContent>
</v:textbox></v:shape></w:pict></w:r>"""
PAGE_FIELD = f"""<w:r {nsdecls("w")}><w:fldChar w:fldCharType="begin"/>
<w:instrText>PAGE</w:instrText><w:fldChar w:fldCharType="end"/></w:r>"""


def convert_files(paths: list[Path], extension: str, output_directory: Path) -> list[Path]:
    """Opens `paths` in LibreOffice and saves them as `extension`. Returns the new paths."""
    profile = f"-env:UserInstallation={(output_directory.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", extension]
    arguments = ["--outdir", str(output_directory), *map(str, paths)]
    subprocess.run(command + arguments, check=True, capture_output=True)
    outputs = [output_directory / f"{path.stem}.{extension}" for path in paths]
    missing = [output.name for output in outputs if not output.exists()]
    assert not missing, f"LibreOffice could not open {missing}"
    return outputs


def run_pandoc(source: Path, output: Path) -> Path:
    subprocess.run(["pandoc", "--quiet", source, "--output", output], check=True)
    return output


def write_python_docx(path: Path) -> Path:
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "The house is big."
    footer = document.sections[0].footer.paragraphs[0]
    footer.text = "Thank you very much\t"
    footer._p.append(parse_xml(PAGE_FIELD))
    document.add_heading("The garden is small")
    paragraph = document.add_paragraph()
    runs = [paragraph.add_run(text) for text in ["I have bou", "ght a ", "r", "ed", " car."]]
    runs[2].bold = runs[3].bold = True
    document.add_comment(runs[2:4], text="Is that really true?", author="Reviewer")
    document.add_paragraph("Please do not\nopen the door.")._p.append(parse_xml(TEXT_BOX))
    table = document.add_table(1, 2)
    table.cell(0, 0).text = "Do you have time today?"
    table.cell(0, 1).add_table(1, 1).cell(0, 0).text = "I am at home."
    document.save(str(path))
    return path


def write_python_pptx(path: Path) -> Path:
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text = "Please do not\vopen the door."
    paragraph = slide.placeholders[1].text_frame.paragraphs[0]
    for text in ["I have bou", "ght a ", "red", " car."]:
        run = paragraph.add_run()
        run.text, run.font.bold = text, text == "red"
    size = [Inches(1), Inches(4), Inches(6), Inches(1)]
    slide.shapes.add_table(1, 1, *size).table.cell(0, 0).text = "Do you have time today?"
    size[1] = Inches(6)
    slide.shapes.add_group_shape().shapes.add_textbox(*size).text = "The window is open."
    slide.notes_slide.notes_text_frame.text = "The train is late & the weather is bad."
    presentation.save(str(path))
    return path


def write_samples(directory: Path) -> list[Path]:
    source = Path(__file__).with_name("sample.md")
    paths = {
        extension: run_pandoc(source, directory / f"pandoc-{extension}.{extension}")
        for extension in ["docx", "odt", "pptx", "epub"]
    }
    texts = [paths["docx"], write_python_docx(directory / "python-docx.docx")]
    slides = [paths["pptx"], write_python_pptx(directory / "python-pptx.pptx")]
    samples = [*texts, *slides, paths["odt"], paths["epub"]]
    for extension, inputs in [("odt", texts), ("docx", texts), ("epub", texts), ("pptx", slides)]:
        for path in convert_files(inputs, extension, directory / "converted"):
            samples.append(path.rename(directory / f"libreoffice-{extension}-{path.name}"))
    return samples
