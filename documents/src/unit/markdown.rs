//! Verification that a rendered unit has the inline Markdown structure of its source.

use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag};

/// Counts the emphasis, strong, struck, link, image and code elements in `text`.
pub fn count_inline_elements(text: &str) -> [usize; 6] {
    let mut counts = [0; 6];
    if !text.contains(['*', '_', '~', '[', '`']) {
        return counts;
    }
    // The first word and the joined lines make the text one paragraph.
    let lines = text.lines().map(|line| line.trim_start_matches(['>', ' ', '\t']));
    let paragraph = lines.fold("a".to_owned(), |paragraph, line| paragraph + " " + line);
    // The definitions of reference links are outside the unit.
    let resolve_link = |link: BrokenLink<'_>| {
        (link.link_type == LinkType::Reference).then(|| ("".into(), "".into()))
    };
    let options = Options::ENABLE_STRIKETHROUGH;
    for event in Parser::new_with_broken_link_callback(&paragraph, options, Some(resolve_link)) {
        let index = match event {
            Event::Start(Tag::Emphasis) => 0,
            Event::Start(Tag::Strong) => 1,
            Event::Start(Tag::Strikethrough) => 2,
            Event::Start(Tag::Link { .. }) => 3,
            Event::Start(Tag::Image { .. }) => 4,
            Event::Code(_) => 5,
            _ => continue,
        };
        counts[index] += 1;
    }
    counts
}
