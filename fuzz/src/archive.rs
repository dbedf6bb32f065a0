//! Fuzzes the zipped formats. The input is an entry's markup, since a mutated archive would fail
//! its checksum before any markup is parsed.

use std::io::{Cursor, Write};

use sidetalk_documents::{Document, Format};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::document::TRANSLATIONS;

const ROOT_START: &str = "<root xmlns:a='http://schemas.openxmlformats.org/drawingml/2006/main' \
    xmlns:w='http://schemas.openxmlformats.org/wordprocessingml/2006/main' \
    xmlns:text='urn:oasis:names:tc:opendocument:xmlns:text:1.0'>";

/// For each format: the entries that identify it and have text, and a sample of its markup.
const FORMATS: [(&[&str], &str); 4] = [
    (
        &["word/document.xml"],
        "<w:p><w:r><w:rPr><w:b/><w:lang w:val='en-US'/></w:rPr><w:t>The d</w:t></w:r>\
         <w:r><w:t xml:space='preserve'>og &amp; I </w:t><w:tab/><w:footnoteReference w:id='1'/></w:r>\
         <w:hyperlink><w:r><w:t>are here.</w:t><w:br/></w:r></w:hyperlink></w:p>",
    ),
    (
        &["ppt/presentation.xml", "ppt/slides/slide1.xml"],
        "<a:p><a:r><a:rPr lang='en-US' b='1'/><a:t>The dog </a:t></a:r><a:br/>\
         <a:fld type='slidenum'><a:t>1</a:t></a:fld><a:r><a:t>is here.</a:t></a:r></a:p>",
    ),
    (
        &["content.xml"],
        "<text:p>The <text:span text:style-name='T1'>dog</text:span><text:s text:c='2'/>is\
         <text:note><text:note-body><text:p>A note.</text:p></text:note-body></text:note> here.</text:p>",
    ),
    (
        &["META-INF/container.xml", "page.xhtml"],
        "<p lang='en'>The <b>dog</b> &amp; <a href='a'>I</a><br/> are <img alt='A cat'/> here.</p>",
    ),
];

pub fn fuzz_input(markup: &[u8]) {
    let parse_archive = |bytes| Document::from_bytes(bytes, Format::Auto, None);
    for (entry_names, _) in FORMATS {
        let Ok(mut document) = parse_archive(build_archive(entry_names, markup)) else { continue };
        document.translate_with(TRANSLATIONS[markup.len() % TRANSLATIONS.len()]);
        // The translated file must still be valid.
        let translated = parse_archive(document.render_bytes().unwrap()).unwrap();
        assert_eq!(translated.format(), document.format());
    }
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    let check_seed = |(entry_names, markup): (&[&str], &str)| {
        let archive = build_archive(entry_names, markup.as_bytes());
        assert!(Document::from_bytes(archive, Format::Auto, None).unwrap().unit_count() > 0);
        markup.into()
    };
    FORMATS.map(check_seed).into()
}

fn build_archive(entry_names: &[&str], markup: &[u8]) -> Vec<u8> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for name in entry_names {
        writer.start_file(*name, options).unwrap();
        writer.write_all(&[ROOT_START.as_bytes(), markup, b"</root>"].concat()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
