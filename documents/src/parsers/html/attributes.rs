//! The attributes that contain prose, a language tag or a charset.

use std::ops::Range;

use super::lexer::{Tag, TokenKind, create_tokenizer};
use super::text::parse_lines;
use crate::edit::Edit;
use crate::unit::{Syntax, UnitBuilder};

/// Attributes are collected first, because their units are inside the units of the text.
#[derive(Default)]
pub struct AttributeList {
    /// The range and the quote character of each value that contains prose.
    prose_values: Vec<(Range<usize>, Option<char>)>,
    edits: Vec<Edit>,
}

impl AttributeList {
    pub fn add_tag(&mut self, source: &str, tag: &Tag, is_translated: bool) {
        let is_root = matches!(&*tag.name, "html" | "body");
        for attribute in tag.attributes.iter().filter(|it| !it.value.is_empty()) {
            let value = attribute.value.clone();
            if matches!(&*attribute.name, "lang" | "xml:lang") && (is_translated || is_root) {
                self.edits.push(Edit::for_language_tag(source, value, is_root));
            } else if is_translated && has_prose(source, tag, &attribute.name) {
                self.prose_values.push((value, attribute.quote));
            }
        }
    }

    pub fn add_units(self, builder: &mut UnitBuilder<'_>) {
        self.edits.into_iter().for_each(|edit| builder.add_edit(edit));
        builder.rewind();
        for (value, quote) in self.prose_values {
            builder.set_syntax(Syntax::Attribute(quote));
            if quote.is_some() {
                parse_lines(builder, value);
            } else if builder.source()[value.clone()].chars().all(char::is_alphabetic) {
                builder.add_text(value);
            }
            builder.end_unit();
        }
    }
}

/// Whether the attribute `name` of `tag` is shown or read to the user.
fn has_prose(source: &str, tag: &Tag, name: &str) -> bool {
    let has_value = |name, values: &[&str]| {
        let actual = tag.find_attribute(name).map(|it| &source[it.value.clone()]);
        let suffix = actual.and_then(|value| value.rsplit(':').next());
        suffix.is_some_and(|suffix| values.iter().any(|value| suffix.eq_ignore_ascii_case(value)))
    };
    match (&*tag.name, name) {
        ("link" | "style", _) => false,
        (_, "alt" | "title" | "placeholder" | "aria-label" | "aria-description")
        | (_, "aria-placeholder" | "aria-roledescription" | "aria-valuetext")
        | ("optgroup" | "option" | "track", "label")
        | ("th", "abbr") => true,
        ("input", "value") => has_value("type", &["button", "reset", "submit"]),
        ("meta", "content") => {
            ["name", "property"].into_iter().any(|key| has_value(key, &["description", "title"]))
        }
        _ => false,
    }
}

/// Returns the ranges of the encoding labels in the XML declaration and the `<meta>` tags of `text`.
pub fn find_charset_labels(text: &str) -> Vec<Range<usize>> {
    let find_label = |tag: Tag| {
        let markup = text[tag.range.clone()].to_ascii_lowercase();
        let declares_charset =
            ["charset", "http-equiv"].iter().any(|it| tag.find_attribute(it).is_some());
        let key = match tag.kind {
            TokenKind::Comment if markup.starts_with("<?xml ") => "encoding",
            _ if &*tag.name == "meta" && declares_charset => "charset",
            _ => return None,
        };
        let value = markup.split_once(key)?.1.trim_start().strip_prefix('=')?;
        let label = value.trim_start_matches([' ', '"', '\'']);
        let start = tag.range.end - label.len();
        Some(start..start + label.find([' ', '"', '\'', ';', '/', '>'])?)
    };
    create_tokenizer(text, 0..text.len()).flatten().filter_map(find_label).collect()
}
