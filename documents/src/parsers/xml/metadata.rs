//! The language tags of office documents and e-books.

use roxmltree::Node;

use super::names::{find_attribute_range, find_content_range, get_attribute, get_name};
use crate::edit::{Edit, EditKind, LanguageField};

/// Appends the edits for the language tags of `element`. Editors tag text with the keyboard's
/// language, so every tag is treated as a default.
pub fn add_language_edits(element: Node<'_, '_>, edits: &mut Vec<Edit>) {
    let range = match get_name(element) {
        ("w", "lang") => find_attribute_range(element, "val"),
        ("a", "rPr" | "endParaRPr" | "defRPr") | (_, "package" | "ncx") => {
            find_attribute_range(element, "lang")
        }
        ("dc", "language") => find_content_range(element),
        ("style", "text-properties") => {
            let Some(language) = get_attribute(element, "language") else { return };
            let fields = [("language", LanguageField::Primary), ("country", LanguageField::Region)];
            return edits.extend(fields.into_iter().filter_map(|(name, field)| {
                let kind =
                    EditKind::Language { declared: language.parse().ok(), field, is_default: true };
                Some(Edit { range: find_attribute_range(element, name)?, kind })
            }));
        }
        _ => None,
    };
    let xml = element.document().input_text();
    edits.extend(range.map(|range| Edit::for_language_tag(xml, range, true)));
}
