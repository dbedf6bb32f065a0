//! Language codes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_CODE_BYTES: usize = 16;
/// Pairs of a code and an alias that a model may list instead. Format 1 files list Northern Sotho
/// as M2M100's `ns`, and so do snapshots saved with them. Format 2 files list it as `nso`.
const ALIASES: [(&str, &str); 10] = [
    ("fil", "tl"),
    ("in", "id"),
    ("iw", "he"),
    ("nb", "no"),
    ("no", "nb"),
    ("ns", "nso"),
    ("nso", "ns"),
    ("zh-HK", "zh-Hant"),
    ("zh-MO", "zh-Hant"),
    ("zh-TW", "zh-Hant"),
];

/// A well-formed language code, such as `de` or `pt-BR`. A model lists the ones it supports.
///
/// ```
/// let language: sidetalk::Language = "PT_br".parse()?;
/// assert_eq!(language.as_str(), "pt-BR");
/// assert_eq!(language.primary().as_str(), "pt");
/// # Ok::<(), sidetalk::InvalidLanguage>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Language([u8; MAX_CODE_BYTES]);

/// The error for a string that is not a language code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a language code; use one such as \"en\" or \"de\"")]
pub struct InvalidLanguage(String);

impl Language {
    /// The code, in BCP 47's letter case.
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0[..MAX_CODE_BYTES - u128::from_le_bytes(self.0).leading_zeros() as usize / 8]
    }

    /// The language without its script or region.
    pub fn primary(self) -> Self {
        self.truncate_at(self.0.iter().position(|&byte| byte == b'-')).unwrap_or(self)
    }

    /// Returns the first `length` bytes of the code, or `None` if `length` is `None`.
    fn truncate_at(mut self, length: Option<usize>) -> Option<Self> {
        self.0[length?..].fill(0);
        Some(self)
    }

    /// Lists this code and its fallbacks, the most specific first: `zh-TW`, `zh-Hant`, `zh`.
    pub fn list_fallbacks(self) -> impl Iterator<Item = Self> {
        let get_parent =
            |code: &Self| code.truncate_at(code.0.iter().rposition(|&byte| byte == b'-'));
        std::iter::successors(Some(self), get_parent).flat_map(|code| {
            let alias =
                ALIASES.iter().find(|(aliased_code, _)| aliased_code.as_bytes() == code.as_bytes());
            [code].into_iter().chain(alias.and_then(|(_, alias)| alias.parse().ok()))
        })
    }
}

impl FromStr for Language {
    type Err = InvalidLanguage;

    fn from_str(code: &str) -> Result<Self, InvalidLanguage> {
        let create_error = || InvalidLanguage(code.chars().take(2 * MAX_CODE_BYTES).collect());
        let code = code.trim();
        if code.len() > MAX_CODE_BYTES {
            return Err(create_error());
        }
        let mut bytes = [0; MAX_CODE_BYTES];
        bytes[..code.len()].copy_from_slice(code.replace('_', "-").to_ascii_lowercase().as_bytes());
        for (index, subtag) in bytes[..code.len()].split_mut(|&byte| byte == b'-').enumerate() {
            match (index, subtag.len()) {
                (0, 2..=3) if subtag.iter().all(u8::is_ascii_alphabetic) => {}
                (0, _) | (_, 0) => return Err(create_error()),
                _ if !subtag.iter().all(u8::is_ascii_alphanumeric) => return Err(create_error()),
                (_, 2) => subtag.make_ascii_uppercase(),
                (_, 4) => subtag[0].make_ascii_uppercase(),
                _ => {}
            }
        }
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for Language {
    type Error = InvalidLanguage;

    fn try_from(code: String) -> Result<Self, InvalidLanguage> {
        code.parse()
    }
}

impl From<Language> for String {
    fn from(language: Language) -> Self {
        language.as_str().to_owned()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl fmt::Debug for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_normalized() {
        for (input, code) in
            [("DE", "de"), (" en ", "en"), ("zh_hans-cn", "zh-Hans-CN"), ("es-419", "es-419")]
        {
            assert_eq!(input.parse::<Language>().unwrap().as_str(), code);
        }
    }

    #[test]
    fn fallbacks_are_ordered_by_specificity() {
        for (code, expected) in [
            ("zh-TW", "zh-TW zh-Hant zh"),
            ("zh-Hant-HK", "zh-Hant-HK zh-Hant zh"),
            ("nb", "nb no"),
            ("ns", "ns nso"),
        ] {
            let fallbacks = code.parse::<Language>().unwrap().list_fallbacks().map(String::from);
            assert_eq!(Vec::from_iter(fallbacks).join(" "), expected);
        }
    }

    #[test]
    fn malformed_codes_are_rejected() {
        for input in ["", "e", "german", "de-", "d3", "dé", "de-\0", "en-aaaaaaaaaaaaaaaaaaaa"] {
            assert!(input.parse::<Language>().is_err(), "{input:?}");
        }
    }
}
