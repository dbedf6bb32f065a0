//! Markdown parser. Code, link targets, front matter and block syntax are preserved.

mod anchors;
mod directives;

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use sidetalk::EntityKind;

use self::anchors::list_anchor_edits;
use self::directives::{find_title, mask_directives};
use super::html::{self, HtmlParser, TokenKind};
use crate::error::DocumentError;
use crate::summary::SkipReason;
use crate::unit::{LineBreakKind, Syntax, TagKind, UnitBuilder};

const PARSER_OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_HEADING_ATTRIBUTES)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
    .union(Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS)
    .union(Options::ENABLE_MATH)
    .union(Options::ENABLE_GFM);
const SHORT_LINE_BYTES: usize = 40;

pub fn parse_document(builder: &mut UnitBuilder<'_>) -> Result<(), DocumentError> {
    let source = builder.source();
    let masked_source = mask_directives(source);
    let events = Vec::from_iter(Parser::new_ext(&masked_source, PARSER_OPTIONS).into_offset_iter());
    list_anchor_edits(&events).into_iter().for_each(|edit| builder.add_edit(edit));
    let (mut html_parser, element_ends) =
        (HtmlParser::default(), pair_inline_tags(source, &events));
    // Events at or below `skip_depth` are skipped, and so are those before `consumed_end`.
    // `cursor` is the end of the previous event.
    let (mut depth, mut skip_depth, mut consumed_end, mut cursor) = (0, None, 0, 0);
    builder.set_syntax(Syntax::Markdown);
    for (event, range) in events {
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        if skip_depth.is_some() {
            skip_depth = skip_depth.filter(|&start| depth >= start);
            continue;
        }
        let mut end = range.end;
        match event {
            Event::End(
                TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::TableCell | TagEnd::Item,
            ) => match html_parser.get_skip_reason() {
                Some(reason) => builder.skip_passage(reason),
                None => builder.end_unit(),
            },
            _ if range.end <= consumed_end => end = consumed_end,
            Event::Start(Tag::HtmlBlock) => {
                // Inside a block quote, continuation lines start with `>`, which is not HTML.
                if !source[range.clone()]
                    .lines()
                    .skip(1)
                    .any(|line| depth > 1 && line.trim_start().starts_with('>'))
                {
                    html_parser.parse_block(builder, range)?;
                    builder.set_syntax(Syntax::Markdown);
                }
                skip_depth = Some(depth);
            }
            Event::Start(Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => {
                builder.skip_passage(SkipReason::Code);
                skip_depth = Some(depth);
            }
            _ if html_parser.get_skip_reason().is_some() => {}
            Event::InlineHtml(_) => {
                if let Some(tag) = html::Tag::parse(source, range.clone()) {
                    let element_end = element_ends.get(&range.start).copied();
                    consumed_end = html_parser.add_inline_tag(builder, &tag, element_end);
                    end = consumed_end;
                }
            }
            Event::Rule => {
                builder.end_unit();
                builder.add_text(find_title(source, range).unwrap_or_default());
                builder.end_unit();
            }
            Event::HardBreak => builder.add_hard_break(
                source[end..]
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches(['>', '*', '_', '[', ' ']),
            ),
            Event::Text(text) => parse_text(builder, cursor, range, &text),
            Event::Code(_) | Event::InlineMath(_) => builder.add_protected(range),
            Event::FootnoteReference(_) => builder.add_tag(range, TagKind::After),
            Event::SoftBreak if is_soft_wrap(source, &range) => {
                builder.add_line_break(LineBreakKind::Wrap)
            }
            // The text of these link types is the URL or the reference key, so it is protected.
            Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. })
                if !matches!(link_type, LinkType::Inline | LinkType::Reference) =>
            {
                let is_collapsed =
                    link_type == LinkType::Collapsed && source[end..].starts_with("[]");
                end += if is_collapsed { "[]".len() } else { 0 };
                builder.add_protected(range.start..end);
                skip_depth = Some(depth);
            }
            Event::Start(tag) => {
                end = range.start + get_opening_length(&tag, &source[range.clone()]);
                if end > range.start {
                    let is_struck = tag == Tag::Strikethrough;
                    let kind =
                        if is_struck { EntityKind::Strikethrough } else { EntityKind::Style };
                    builder.add_tag(range.start..end, TagKind::Open(kind))
                } else {
                    builder.end_unit()
                }
            }
            Event::End(
                TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link,
            ) => {
                builder.add_tag(cursor..end, TagKind::Close);
            }
            _ => builder.end_unit(),
        }
        cursor = end;
    }
    html_parser.finish(builder);
    Ok(())
}

/// Maps the offset of each inline HTML tag whose counterpart is in its block to the element's end.
fn pair_inline_tags(source: &str, events: &[(Event<'_>, Range<usize>)]) -> HashMap<usize, usize> {
    let (mut element_ends, mut open_tags) = (HashMap::new(), HashMap::<_, Vec<usize>>::new());
    for (event, range) in events {
        match event {
            Event::InlineHtml(_) => {
                let Some(tag) = html::Tag::parse(source, range.clone()) else { continue };
                let starts = open_tags.entry(tag.name).or_default();
                starts.extend((tag.kind == TokenKind::StartTag).then_some(range.start));
                if let Some(start) = starts.pop_if(|_| tag.kind == TokenKind::EndTag) {
                    element_ends.extend([(start, range.end), (range.start, range.end)]);
                }
            }
            Event::End(
                TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::TableCell | TagEnd::Item,
            ) => open_tags.clear(),
            _ => {}
        }
    }
    element_ends
}

/// Whether `line_break` is a soft wrap. A short line followed by a capitalized one, as in an
/// address, ends its unit, although Markdown joins the two.
fn is_soft_wrap(source: &str, line_break: &Range<usize>) -> bool {
    let line = source[..line_break.start].rsplit('\n').next().unwrap_or_default();
    let next_letter =
        source[line_break.end..].chars().take(SHORT_LINE_BYTES).find(|next| next.is_alphabetic());
    line.len() > SHORT_LINE_BYTES || !next_letter.is_some_and(char::is_uppercase)
}

/// Returns the byte length of an inline's opening delimiter. It is 0 for a block, and for an image,
/// whose description is a separate unit.
fn get_opening_length(tag: &Tag<'_>, source: &str) -> usize {
    match tag {
        Tag::Strong => 2,
        Tag::Strikethrough if source.starts_with("~~") => 2,
        Tag::Emphasis | Tag::Strikethrough | Tag::Link { .. } => 1,
        _ => 0,
    }
}

/// pulldown-cmark excludes an escape's backslash from `range`, and emits an entity separately.
fn parse_text(builder: &mut UnitBuilder<'_>, cursor: usize, mut range: Range<usize>, text: &str) {
    let source = builder.source();
    if source[range.clone()] != *text {
        return builder.add_escape(range, text);
    }
    let is_escaped = cursor < range.start && source[..range.start].ends_with('\\');
    if is_escaped && text.starts_with(|first: char| first.is_ascii_punctuation()) {
        builder.add_escape(range.start - 1..range.start + 1, &text[..1]);
        range.start += 1;
    }
    builder.add_text(range);
}
