//! Escaping of model output that would otherwise be parsed as markup.

/// Markdown's delimiters, the longer ones first, with the equivalent HTML elements.
const MARKDOWN_DELIMITERS: [(&str, &str); 6] =
    [("**", "strong"), ("__", "strong"), ("~~", "del"), ("*", "em"), ("_", "em"), ("~", "del")];

/// The markup language that contains a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Plain,
    Markdown,
    /// Markdown in which every delimiter character of the text is escaped.
    EscapedMarkdown,
    /// Escaped Markdown that uses HTML tags for emphasis, which are valid beside any character.
    MarkdownWithHtml,
    /// Also used for WebVTT cue text.
    Html,
    /// The value of an HTML attribute, with its quote character if it has one.
    Attribute(Option<char>),
}

impl Syntax {
    fn is_markdown(self) -> bool {
        matches!(self, Self::Markdown | Self::EscapedMarkdown | Self::MarkdownWithHtml)
    }

    /// Appends `character` to `text`, escaped unless `source` already contains it, as in a URL.
    pub fn push_escaped(self, character: char, source: &str, text: &mut String) {
        let is_new = || !source.contains(character);
        match (self, character) {
            (Self::Html | Self::Attribute(_), '<') => text.push_str("&lt;"),
            (Self::Html, '>') if is_new() => text.push_str("&gt;"),
            (Self::Html | Self::Attribute(_), '&') if is_new() => text.push_str("&amp;"),
            (Self::Attribute(None | Some('"')), '"') => text.push_str("&quot;"),
            (Self::Attribute(Some('\'')), '\'') => text.push_str("&#39;"),
            (Self::EscapedMarkdown | Self::MarkdownWithHtml, '!') => text.push_str("\\!"),
            (_, '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '|' | '~')
                if self.is_markdown() && (self != Self::Markdown || is_new()) =>
            {
                text.extend(['\\', character]);
            }
            _ => text.push(character),
        }
    }

    /// Returns the `markup` of a tag in this syntax.
    pub fn convert_tag(self, markup: String, is_closing: bool) -> String {
        let mut delimiters = MARKDOWN_DELIMITERS.iter().filter(|_| self == Self::MarkdownWithHtml);
        let converted = delimiters.find_map(|(delimiter, name)| {
            let slash = if is_closing { "/" } else { "" };
            Some(format!("{}<{slash}{name}>", markup.strip_suffix(delimiter)?))
        });
        converted.unwrap_or(markup)
    }

    /// Escapes a leading block marker in `line`, as in "3. Mai", unless `source` also has one.
    pub fn escape_block_marker(self, mut line: String, source: &str) -> String {
        if let (true, Some(offset), None) =
            (self.is_markdown(), find_block_marker(&line), find_block_marker(source))
        {
            line.insert(offset, '\\');
        }
        line
    }
}

/// Returns the offset of a character that would start a Markdown list, quote or heading.
fn find_block_marker(line: &str) -> Option<usize> {
    let remainder = line.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let digit_count = line.len() - remainder.len();
    let suffix = remainder.strip_prefix(if digit_count > 0 {
        &['.', ')'][..]
    } else {
        &['-', '+', '#', '>', '=']
    })?;
    (remainder.starts_with('>') || !suffix.starts_with(char::is_alphanumeric))
        .then_some(digit_count)
}
