//! Office documents and e-books.

use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::*;

const NAMESPACES: &str = "xmlns='http://schemas.openxmlformats.org/wordprocessingml/2006/main' \
    xmlns:a='http://schemas.openxmlformats.org/drawingml/2006/main' \
    xmlns:p='http://schemas.openxmlformats.org/presentationml/2006/main' \
    xmlns:t='urn:oasis:names:tc:opendocument:xmlns:text:1.0' \
    xmlns:s='urn:oasis:names:tc:opendocument:xmlns:style:1.0'";
const DOCX_ENTRY: &str = "word/document.xml";

pub fn build_archive(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Returns the entries of the translated archive.
fn translate_archive(
    entries: &[(&str, &str)],
    translate: impl FnMut(&str) -> String,
) -> Vec<String> {
    let mut document = Document::from_bytes(build_archive(entries), Format::Auto, None).unwrap();
    apply_translation(&mut document, translate);
    let mut archive = ZipArchive::new(Cursor::new(document.render_bytes().unwrap())).unwrap();
    let read_entry = |index| {
        let mut content = String::new();
        archive.by_index(index).unwrap().read_to_string(&mut content).unwrap();
        content
    };
    (0..entries.len()).map(read_entry).collect()
}

fn add_root(body: &str) -> String {
    format!("<root {NAMESPACES}>{body}</root>")
}

/// Returns the translated `body` of the entry `name`, without the `xml:space` attributes.
fn translate_body(name: &str, body: &str, translate: impl FnMut(&str) -> String) -> String {
    let xml = translate_archive(&[(name, &add_root(body))], translate).remove(0);
    roxmltree::Document::parse(&xml).unwrap_or_else(|error| panic!("{error}: {body} became {xml}"));
    let body = xml.split_once('>').unwrap().1.strip_suffix("</root>").unwrap();
    body.replace(" xml:space=\"preserve\"", "")
}

/// Expands `{text}` to a plain run, `{*text}` to a bold one and `{^text}` to a superscript.
fn expand_runs(template: &str) -> String {
    let superscript = "<r><rPr><vertAlign val='superscript'/></rPr><t>";
    let xml = template.replace("{*", "<r><rPr><b/></rPr><t>").replace("{^", superscript);
    xml.replace('{', "<r><t>").replace('}', "</t></r>")
}

#[test]
fn word_formatting_follows_its_words() {
    let table = [
        ("Ask Tom in Bonn.", "In Bonn Tom & Co."),
        ("Note", "Notiz"),
        ("Do not go", "Nicht gehen"),
    ];
    let field = |instruction: &str, result: &str| {
        format!(
            "<r><fldChar fldCharType='begin'/></r><r><instrText>{instruction}</instrText></r>\
            <r><fldChar fldCharType='separate'/></r>{result}<r><fldChar fldCharType='end'/></r>"
        )
    };
    let link = field("HYPERLINK x", "{Tom}");
    #[rustfmt::skip]
    let cases = [
        ("<pPr/>{Ask }{*T}<proofErr/>{*om}<r><rPr><lang val='en'/></rPr><t> in Bo</t></r>{nn.}", "<pPr/>{In Bonn }{*Tom}{ &amp; Co.}"),
        ("{Ask Tom in }<hyperlink>{*Bonn}</hyperlink>{.}", "{In }<hyperlink>{*Bonn}</hyperlink>{ Tom &amp; Co.}"),
        (&format!("{{Ask }}{link}{{ in Bonn.}}"), &format!("{{In Bonn }}{link}{{ &amp; Co.}}")),
        ("{Ask Tom in Bonn}{^1}<del>{x}</del>{.}", "{In Bonn}{^1}<del>{x}</del>{ Tom &amp; Co.}"),
        ("<r><t>Do not</t><br/><t>go</t><tab/><t>Note</t></r>", "{Nicht}<r><br/></r>{gehen}<r><tab/></r>{Notiz}"),
        ("{Note}<r><pict><p>{Note}</p></pict></r>", "{Notiz}<r><pict><p>{Notiz}</p></pict></r>"),
        ("<r><rPr><lang val='en-GB'/></rPr><t>Note</t></r>", "<r><rPr><lang val='de'/></rPr><t>Notiz</t></r>"),
    ];
    for (content, expected) in cases {
        let [source, expected] =
            [content, expected].map(|it| format!("<p>{}</p>", expand_runs(it)));
        assert_eq!(translate_body(DOCX_ENTRY, &source, look_up_in(&table)), expected);
    }
}

#[test]
fn open_document_spans_notes_and_spaces_are_preserved() {
    let styles = "<automatic-styles><s:style name='a'><s:text-properties rsid='1'/></s:style>\
        <s:style name='b'><s:text-properties language='en' country='US'/></s:style></automatic-styles>";
    let source = "<t:p><t:s/>o<t:span style-name='a'>n</t:span>ly\n  <t:span style-name='Strong'>two</t:span>\
        <t:note><t:p>three</t:p></t:note></t:p>";
    let table = [("only two", "nur  two"), ("three", "drei")];
    let expected = styles.replace("'en' country='US'", "'de' country='none'")
        + "<t:p><t:s/>nur <t:s/><t:span style-name='Strong'>two</t:span><t:note><t:p>drei</t:p></t:note></t:p>";
    assert_eq!(
        translate_body("content.xml", &format!("{styles}{source}"), look_up_in(&table)),
        expected
    );
}

#[test]
fn slide_is_translated_and_layout_prompt_is_not() {
    let build_shape = |placeholder, text| {
        add_root(&format!("<p:sp>{placeholder}<a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:sp>"))
    };
    let (title, text_box, empty) =
        (build_shape("<p:ph/>", "a"), build_shape("", "b"), add_root(""));
    let entries = [
        ("ppt/slides/slide1.xml", &*title),
        ("ppt/slideLayouts/slideLayout1.xml", &title),
        ("ppt/slideLayouts/slideLayout2.xml", &text_box),
        ("ppt/presentation.xml", &empty),
    ];
    let expected =
        [build_shape("<p:ph/>", "A"), title.clone(), build_shape("", "B"), empty.clone()];
    assert_eq!(translate_archive(&entries, str::to_uppercase), expected);
}

#[test]
fn slide_links_with_different_targets_stay_apart() {
    let build_slide = |texts: [&str; 2]| {
        let build_link = |id: usize| {
            format!("<a:r><a:rPr><a:hlinkClick id='{id}'/></a:rPr><a:t>{}</a:t></a:r>", texts[id])
        };
        format!("<a:p>{}{}</a:p>", build_link(0), build_link(1))
    };
    let (name, source) = ("ppt/slides/slide1.xml", add_root(&build_slide(["first ", "next"])));
    let entries =
        translate_archive(&[(name, &source), ("ppt/presentation.xml", "<a/>")], str::to_uppercase);
    assert_eq!(entries[0], add_root(&build_slide(["FIRST ", "NEXT"])));
}

#[test]
fn e_book_pages_title_and_contents_are_translated() {
    let templates = [
        ("META-INF/container.xml", "<container>a</container>"),
        (
            "book.opf",
            "<package xmlns:dc='http://purl.org/dc/elements/1.1/'><dc:title>{a}</dc:title>\
            <dc:creator>a</dc:creator><dc:language>{en}</dc:language></package>",
        ),
        (
            "toc.ncx",
            "<!DOCTYPE ncx><ncx xmlns='http://www.daisy.org/z3986/2005/ncx/'><text>{a}</text></ncx>",
        ),
        ("1.xhtml", "<html xml:lang='{en}'><head><title/></head><p>{a}</p></html>"),
    ];
    let fill_in =
        |text, language| templates.map(|(_, it)| it.replace("{a}", text).replace("{en}", language));
    let sources = fill_in("a", "en");
    let entries =
        Vec::from_iter(templates.iter().zip(&sources).map(|((name, _), it)| (*name, &**it)));
    assert_eq!(translate_archive(&entries, str::to_uppercase), fill_in("A", "de"));
}

#[test]
fn objects_are_preserved_for_any_word_order() {
    let pieces = "{one }|{two, three }|{*bold words }|{End. }|{^1}|<r><br/></r>|<r><tab/></r>|<r><sym/></r>|\
        <hyperlink>{a }{*link}</hyperlink>|<hyperlink>{page}<r><tab/></r>{4}</hyperlink>|<ins>{new }</ins>|\
        <sdt><sdtPr/><sdtContent>{name}</sdtContent></sdt>|<r><footnoteReference/></r>|\
        <r><fldChar fldCharType='begin'/></r>|<r><fldChar fldCharType='end'/></r>";
    for seed in 0..1000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [before, inside, after] =
            [(); 3].map(|()| expand_runs(&choose_pieces(pieces, 4, &mut rng).concat()));
        let source =
            format!("<p>{before}<bookmarkStart id='1'/>{inside}<bookmarkEnd id='1'/>{after}</p>");
        let translation = translate_body(DOCX_ENTRY, &source, |text| shuffle_words(text, &mut rng));
        for name in
            ["<br", "<tab", "<sym", "<hyperlink", "<sdt", "<foot", "<fld", "<vert", "<bookmark"]
        {
            let [expected, actual] = [&source, &translation].map(|xml| xml.matches(name).count());
            assert_eq!(actual, expected, "{source} became {translation}");
        }
        assert!(
            translation.find("bookmarkStart") < translation.find("bookmarkEnd"),
            "{translation}"
        );
        assert_eq!(translation.matches("<t>").count(), translation.matches("</t></r>").count());
    }
}

#[test]
fn invalid_archive_is_refused_with_cause() {
    let build_docx = |xml: &str| build_archive(&[(DOCX_ENTRY, xml)]);
    // Overwrites the unpacked size in the central directory.
    let declare_size = |size: u32| {
        let mut bytes = build_docx(&add_root(""));
        let header = bytes.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
        bytes[header + 24..header + 28].copy_from_slice(&size.to_le_bytes());
        bytes
    };
    for (bytes, cause) in [
        (b"%PDF-1.7".to_vec(), "save it as docx"),
        (b"\xD0\xCF\x11\xE0".to_vec(), "password"),
        (b"text".to_vec(), "not a docx"),
        (build_archive(&[("xl/workbook.xml", "")]), "not a docx"),
        (build_docx("<a/>")[..60].to_vec(), "archive is corrupt"),
        (build_docx("<a>"), "cannot read word/document.xml"),
        (build_docx("<!DOCTYPE a [<!ENTITY b 'c'>]><a/>"), "DTD"),
        (build_docx(&("<a>".repeat(600) + &"</a>".repeat(600))), "nesting limit of 512"),
        (declare_size(1 << 30), "unpacked size of 1073741824 bytes"),
        (declare_size(10), "archive is corrupt"),
    ] {
        let error = Document::from_bytes(bytes, Format::Docx, None).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
