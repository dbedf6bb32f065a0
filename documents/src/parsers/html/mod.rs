//! HTML parser, also used inside Markdown and e-books. Tags, scripts and code are preserved.

mod attributes;
mod elements;
mod lexer;
mod sink;
mod text;
mod tree;

use std::ops::Range;

use sidetalk::EntityKind;
use sidetalk::internal::text::has_letters;

use self::attributes::AttributeList;
pub use self::attributes::find_charset_labels;
use self::elements::{Exclusion, is_inline, is_void};
pub use self::lexer::{Tag, TokenKind};
pub use self::text::parse_text;
use self::text::{extract_inline_text, parse_lines};
use self::tree::{HtmlTree, Token};
use crate::error::DocumentError;
use crate::summary::SkipReason;
use crate::unit::{Syntax, TagKind, UnitBuilder};

/// Limits for the lookahead to the end of a superscript, a link or the line after a `<br>`.
const MAX_LOOKAHEAD_BYTES: usize = 2048;
const MAX_LOOKAHEAD_TOKENS: usize = 32;

pub fn is_telegram_export(text: &str) -> bool {
    text.contains("class=\"page_body chat_page\"")
        || text.contains("class=\"message default clearfix")
}

pub fn parse_document(builder: &mut UnitBuilder<'_>) -> Result<(), DocumentError> {
    let text_role = is_telegram_export(builder.source()).then_some(TextRole::Ignored);
    let mut parser = HtmlParser { text_role, ..HtmlParser::default() };
    parser.parse_block(builder, 0..builder.source().len())?;
    if text_role.is_none() {
        parser.finish(builder);
    }
    Ok(())
}

#[derive(Default)]
pub struct HtmlParser {
    tree: HtmlTree,
    attributes: AttributeList,
    /// The role of the current text node in a Telegram export; `None` in other documents.
    text_role: Option<TextRole>,
    speaker: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TextRole {
    Ignored,
    SpeakerName,
    Message,
}

impl HtmlParser {
    /// Returns the reason for skipping the text after the last block, if an open element excludes it.
    pub fn get_skip_reason(&self) -> Option<SkipReason> {
        self.tree.get_exclusion().map(|it| it.get_skip_reason().unwrap_or(SkipReason::Code))
    }

    /// Parses a document, or an HTML block of a Markdown document.
    pub fn parse_block(
        &mut self,
        builder: &mut UnitBuilder<'_>,
        range: Range<usize>,
    ) -> Result<(), DocumentError> {
        builder.end_unit();
        builder.set_syntax(Syntax::Html);
        let tokens = self.tree.read_tokens(builder.source(), range, &mut self.attributes)?;
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            rest = &rest[self.add_tokens(builder, rest)..];
        }
        builder.end_unit();
        Ok(())
    }

    /// Adds a `tag` in a Markdown paragraph. `element_end` is the end of its element, if both of
    /// its tags are in the paragraph. Returns the end of the source that it consumed.
    pub fn add_inline_tag(
        &mut self,
        builder: &mut UnitBuilder<'_>,
        tag: &Tag,
        element_end: Option<usize>,
    ) -> usize {
        let source = builder.source();
        let [translate, class] = ["translate", "class"]
            .map(|name| tag.find_attribute(name).map(|it| &source[it.value.clone()]));
        let exclusion = Exclusion::for_element(&tag.name, translate, class);
        self.attributes.add_tag(source, tag, exclusion != Some(Exclusion::Marked));
        match (tag.kind, element_end) {
            (TokenKind::StartTag, Some(end)) if exclusion.is_some() => {
                add_excluded_inline(builder, &tag.name, tag.range.start..end);
                return end;
            }
            (TokenKind::StartTag, Some(end))
                if add_indivisible_element(builder, &tag.name, tag.range.start..end) =>
            {
                return end;
            }
            // A tag without its counterpart is a word, as in "add a <script> tag".
            (TokenKind::StartTag | TokenKind::EndTag, None) if !is_void(&tag.name) => {
                builder.add_protected(tag.range.clone());
            }
            _ => add_tag(builder, tag.kind, &tag.name, tag.range.clone()),
        }
        tag.range.end
    }

    /// Adds the attributes of all tags.
    pub fn finish(self, builder: &mut UnitBuilder<'_>) {
        self.attributes.add_units(builder);
    }

    /// Adds the first of `tokens`, or the element that it starts. Returns the consumed count.
    fn add_tokens(&mut self, builder: &mut UnitBuilder<'_>, tokens: &[Token]) -> usize {
        let Token { kind, ref range, ref name, ref excluded_by, .. } = tokens[0];
        let markup = &builder.source()[range.clone()];
        if excluded_by.is_some() {
            let count = tokens.iter().take_while(|it| it.excluded_by == *excluded_by).count();
            add_excluded_tokens(builder, &tokens[..count]);
            return count;
        } else if kind == TokenKind::StartTag && is_inline(name) {
            let ends_lookahead =
                |it: &Token| it.name == *name || it.kind != TokenKind::Text && !is_inline(&it.name);
            let mut lookahead = tokens.iter().enumerate().take(MAX_LOOKAHEAD_TOKENS).skip(1);
            if let Some((index, last)) = lookahead.find(|(_, token)| ends_lookahead(token))
                && (last.kind, &last.name) == (TokenKind::EndTag, name)
                && add_indivisible_element(builder, name, range.start..last.range.end)
            {
                return index + 1;
            }
        }
        match (kind, self.text_role) {
            (TokenKind::Text, Some(TextRole::Ignored)) => {}
            (TokenKind::Text, Some(TextRole::SpeakerName)) => {
                (self.speaker, self.text_role) = (markup.to_owned(), Some(TextRole::Ignored));
            }
            (TokenKind::Text, _) => parse_lines(builder, range.clone()),
            (_, Some(_)) if &**name == "div" => {
                builder.start_turn(&self.speaker, None);
                self.text_role = Some(match markup {
                    "<div class=\"from_name\">" => TextRole::SpeakerName,
                    "<div class=\"text\">" => TextRole::Message,
                    _ => TextRole::Ignored,
                });
            }
            _ => add_tag(builder, kind, name, range.clone()),
        }
        1
    }
}

fn add_tag(builder: &mut UnitBuilder<'_>, kind: TokenKind, name: &str, range: Range<usize>) {
    let source = builder.source();
    match (kind, name) {
        (TokenKind::Comment, _) => {}
        (_, "br") => {
            let end = source.floor_char_boundary(range.end + MAX_LOOKAHEAD_BYTES);
            builder.add_hard_break(&extract_inline_text(&source[range.end..end]));
        }
        (_, "img") => builder.add_protected(range),
        _ if !is_inline(name) && name != "wbr" => builder.end_unit(),
        (TokenKind::StartTag, _) if !is_void(name) => {
            let kind = EntityKind::from_tag(name, &source[range.clone()]);
            builder.add_tag(range, TagKind::Open(kind));
        }
        (TokenKind::EndTag, _) => builder.add_tag(range, TagKind::Close),
        _ => builder.add_tag(range, TagKind::After),
    }
}

/// Adds consecutive `tokens` of one excluded element. A whole inline element stays in its sentence.
fn add_excluded_tokens(builder: &mut UnitBuilder<'_>, tokens: &[Token]) {
    let (first, last) = (&tokens[0], &tokens[tokens.len() - 1]);
    let is_whole = first.is_boundary && first.kind != TokenKind::EndTag && last.is_boundary;
    let is_closed = last.kind != TokenKind::StartTag || is_void(&last.name);
    if is_whole && is_closed && (is_inline(&first.name) || &*first.name == "img") {
        return add_excluded_inline(builder, &first.name, first.range.start..last.range.end);
    }
    let source = builder.source();
    let is_prose =
        |it: &Token| it.kind == TokenKind::Text && has_letters(&source[it.range.clone()]);
    match first.excluded_by.as_ref().and_then(|it| it.exclusion.get_skip_reason()) {
        Some(reason) if tokens.iter().any(is_prose) => builder.skip_passage(reason),
        _ => builder.end_unit(),
    }
}

fn add_excluded_inline(builder: &mut UnitBuilder<'_>, name: &str, range: Range<usize>) {
    match name {
        "rp" | "rt" => builder.add_tag(range, TagKind::After),
        _ => builder.add_protected(range),
    }
}

/// Adds the element at `range` without translating it if it is a superscript or subscript of one
/// word, or a link whose text is an address, a mention or a hashtag. Returns whether it is.
fn add_indivisible_element(builder: &mut UnitBuilder<'_>, name: &str, range: Range<usize>) -> bool {
    if !matches!(name, "a" | "sub" | "sup") || range.len() > MAX_LOOKAHEAD_BYTES {
        return false;
    }
    let text = extract_inline_text(&builder.source()[range.clone()]);
    let is_domain =
        |(_, suffix): (&str, &str)| suffix.starts_with(|it: char| it.is_ascii_lowercase());
    let is_address = text.starts_with(['@', '#'])
        || text.contains("://")
        || text.split_once('.').is_some_and(is_domain);
    match name {
        _ if text.trim().contains(char::is_whitespace) => return false,
        "a" if is_address => builder.add_protected(range),
        "a" => return false,
        _ => builder.add_script(range),
    }
    true
}
