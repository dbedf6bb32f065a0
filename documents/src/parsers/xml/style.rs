//! Comparison of character formatting, so that runs which look the same are joined.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use roxmltree::Node;

use super::names::{get_attribute, get_name};

/// Properties that editors vary inside a word, without a visible effect on a translation.
#[rustfmt::skip]
const IGNORED_PROPERTIES: [&str; 20] = [
    "altLang", "bmk", "country", "country-asian", "country-complex", "date", "dirty", "err", "hint",
    "kern", "lang", "language", "language-asian", "language-complex", "noProof",
    "paragraph-rsid", "rsid", "smtClean", "spacing", "spc",
];
/// The styles for code in Word, LibreOffice and pandoc without spaces, and the fonts for it in slides.
#[rustfmt::skip]
const CODE_STYLES: [&str; 8] = [
    "Consolas", "Courier", "HTMLCode", "HTMLPreformatted", "PreformattedText", "SourceCode",
    "SourceText", "VerbatimChar",
];

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// A hash of the visible properties, or 0 if there are none.
    pub key: u64,
    pub is_script: bool,
    pub is_struck: bool,
    pub is_code: bool,
}

impl Style {
    /// Returns this style with the attributes of `element` added.
    pub fn add_attributes(self, element: Node<'_, '_>) -> Self {
        let name = element.tag_name().name();
        element.attributes().fold(self, |style, it| style.add_property(name, it.name(), it.value()))
    }

    /// Returns this style with the properties in `element` and its descendants added.
    pub fn add_properties(self, element: Node<'_, '_>) -> Self {
        element.descendants().filter(Node::is_element).fold(self, |style, node| {
            let is_flag = node != element && node.attributes().len() == 0;
            let name = node.tag_name().name();
            if is_flag {
                style.add_property(name, "val", "true")
            } else {
                style.add_attributes(node)
            }
        })
    }

    /// Returns this style with the `inner` one applied to it.
    pub fn add_style(self, inner: Self) -> Self {
        Self {
            key: self.key.wrapping_add(inner.key),
            is_script: self.is_script || inner.is_script,
            is_struck: self.is_struck || inner.is_struck,
            is_code: self.is_code || inner.is_code,
        }
    }

    fn add_property(self, element: &str, attribute: &str, value: &str) -> Self {
        let is_revision_id = attribute == "id" && !element.starts_with("hlink");
        if is_revision_id
            || [element, attribute].iter().any(|name| IGNORED_PROPERTIES.contains(name))
        {
            return self;
        }
        let mut hasher = DefaultHasher::new();
        (element, attribute, value).hash(&mut hasher);
        let mut style = Self { key: hasher.finish(), ..Self::default() };
        let is_set = !["0", "0%", "baseline", "false", "noStrike", "none"]
            .contains(&value.split(' ').next().unwrap_or_default());
        match (element, attribute) {
            ("vertAlign", _) | (_, "baseline" | "text-position") => style.is_script = is_set,
            ("strike" | "dstrike", _) | (_, "strike" | "text-line-through-style") => {
                style.is_struck = is_set
            }
            ("rStyle" | "pStyle" | "latin", _) | (_, "style-name") => {
                style.is_code = CODE_STYLES.contains(&&*value.replace("_20_", "").replace('_', ""))
            }
            _ => {}
        }
        self.add_style(style)
    }
}

/// An OpenDocument part's automatic styles, which stand for direct formatting.
#[derive(Default)]
pub struct AutomaticStyles<'a>(HashMap<&'a str, Style>);

impl<'a> AutomaticStyles<'a> {
    pub fn new(root: Node<'a, '_>) -> Self {
        let lists = root.children().filter(|node| node.tag_name().name() == "automatic-styles");
        let styles = lists.flat_map(|list| list.children()).filter_map(|node| {
            let parent = get_attribute(node, "parent-style-name").map(get_named_style);
            let properties =
                node.children().filter(|&it| get_name(it) == ("style", "text-properties"));
            let style = properties.fold(parent.unwrap_or_default(), Style::add_attributes);
            Some((get_attribute(node, "name")?, style))
        });
        Self(styles.collect())
    }

    /// Returns the style that the span or paragraph `element` refers to.
    pub fn resolve_style(&self, element: Node<'_, '_>) -> Style {
        let Some(name) = get_attribute(element, "style-name") else { return Style::default() };
        self.0.get(name).copied().unwrap_or_else(|| get_named_style(name))
    }
}

fn get_named_style(name: &str) -> Style {
    Style::default().add_property("", "style-name", name)
}
