//! The categories of HTML elements.

use crate::summary::SkipReason;

/// Whether `name` is an inline element, which does not end a sentence.
#[rustfmt::skip]
pub fn is_inline(name: &str) -> bool {
    matches!(name, "a" | "abbr" | "acronym" | "b" | "bdi" | "bdo" | "big" | "cite" | "code"
        | "data" | "del" | "dfn" | "em" | "font" | "i" | "ins" | "kbd" | "mark" | "math" | "nobr"
        | "q" | "rb" | "rp" | "rt" | "ruby" | "s" | "samp" | "small" | "span" | "strike" | "strong"
        | "sub" | "sup" | "svg" | "tg-spoiler" | "time" | "tt" | "u" | "var")
}

/// Whether `name` is a void element, which has no end tag.
#[rustfmt::skip]
pub fn is_void(name: &str) -> bool {
    matches!(name, "area" | "base" | "br" | "col" | "embed" | "hr" | "img" | "input" | "link"
        | "meta" | "source" | "track" | "wbr")
}

/// Why the content of an element is not translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    /// `translate="no"`, or the class `notranslate`.
    Marked,
    Code,
    /// Content that is not displayed as prose.
    Opaque,
}

impl Exclusion {
    /// Returns the exclusion that the element `name` declares, given its attribute values.
    pub fn for_element(name: &str, translate: Option<&str>, class: Option<&str>) -> Option<Self> {
        let has_class =
            class.is_some_and(|it| it.split_ascii_whitespace().any(|it| it == "notranslate"));
        match name {
            "script" | "style" | "rp" | "rt" => Some(Self::Opaque),
            _ if is_enabled(translate) => None,
            _ if has_class || translate.is_some_and(|it| it.eq_ignore_ascii_case("no")) => {
                Some(Self::Marked)
            }
            "code" | "kbd" | "math" | "pre" | "samp" | "tt" | "var" | "xmp" => Some(Self::Code),
            "iframe" | "noembed" | "svg" | "textarea" => Some(Self::Opaque),
            _ => None,
        }
    }

    pub fn get_skip_reason(self) -> Option<SkipReason> {
        match self {
            Self::Marked => Some(SkipReason::MarkedUntranslatable),
            Self::Code => Some(SkipReason::Code),
            Self::Opaque => None,
        }
    }
}

/// Whether the value of a `translate` attribute enables translation.
pub fn is_enabled(translate: Option<&str>) -> bool {
    translate.is_some_and(|value| value.is_empty() || value.eq_ignore_ascii_case("yes"))
}
