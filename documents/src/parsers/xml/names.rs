//! Element names with their conventional prefixes, whichever prefixes a file declares.

use std::ops::Range;

use roxmltree::Node;

/// Returns the conventional prefix and the local name of `node`. An unknown namespace gives "".
pub fn get_name<'a>(node: Node<'a, '_>) -> (&'static str, &'a str) {
    let name = node.tag_name();
    let prefix = match name.namespace().unwrap_or_default() {
        "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        | "http://purl.oclc.org/ooxml/wordprocessingml/main" => "w",
        "http://schemas.openxmlformats.org/drawingml/2006/main"
        | "http://purl.oclc.org/ooxml/drawingml/main" => "a",
        "http://schemas.openxmlformats.org/presentationml/2006/main"
        | "http://purl.oclc.org/ooxml/presentationml/main" => "p",
        "urn:oasis:names:tc:opendocument:xmlns:text:1.0" => "text",
        "urn:oasis:names:tc:opendocument:xmlns:style:1.0" => "style",
        "urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0" => "svg",
        "http://purl.org/dc/elements/1.1/" => "dc",
        "http://www.daisy.org/z3986/2005/ncx/" => "ncx",
        _ => "",
    };
    (prefix, name.name())
}

/// Returns the value of the attribute with the local `name`, in any namespace.
pub fn get_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|it| it.value())
}

/// Returns the source range of that value, without its quotes.
pub fn find_attribute_range(node: Node<'_, '_>, name: &str) -> Option<Range<usize>> {
    let range = node.attributes().find(|attribute| attribute.name() == name)?.range();
    let quote_offset = node.document().input_text()[range.clone()].find(['"', '\''])?;
    Some(range.start + quote_offset + 1..range.end - 1)
}

/// Returns the source range between the tags of `element`, if it has content.
pub fn find_content_range(element: Node<'_, '_>) -> Option<Range<usize>> {
    let end = element.document().input_text()[..element.range().end].rfind('<')?;
    Some(element.first_child()?.range().start..end)
}
