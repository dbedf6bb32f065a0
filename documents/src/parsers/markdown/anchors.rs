//! Anchors that keep a document's links to its own headings valid after their translation.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::edit::{Edit, EditKind};

/// Returns an edit that appends an anchor with the original id to each heading that is linked to.
pub fn list_anchor_edits(events: &[(Event<'_>, Range<usize>)]) -> Vec<Edit> {
    let fragments: HashSet<String> =
        events.iter().filter_map(|(it, _)| find_fragment(it)).collect();
    let (mut edits, mut slug_counts) = (Vec::new(), HashMap::<String, usize>::new());
    // The text of the open heading, and the end of its content.
    let mut heading: Option<(String, usize)> = None;
    for (event, range) in events {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { id: None, .. }), _) => heading = Some(<_>::default()),
            (Event::End(TagEnd::Heading(_)), Some((text, end))) => {
                let slug = create_slug(text);
                let count = slug_counts.entry(slug.clone()).or_default();
                let id = if *count == 0 { slug } else { format!("{slug}-{count}") };
                *count += 1;
                if !text.is_empty() && fragments.contains(&id) {
                    let kind = EditKind::Replace(format!("<a id=\"{id}\"></a>"));
                    edits.push(Edit { range: *end..*end, kind });
                }
                heading = None;
            }
            (_, Some((text, end))) => {
                if let Event::Text(content) | Event::Code(content) = event {
                    *text += content;
                }
                *end = range.end;
            }
            _ => {}
        }
    }
    edits
}

/// Returns the decoded, lowercase fragment of a Markdown or HTML link within the document.
fn find_fragment(event: &Event<'_>) -> Option<String> {
    let fragment = match event {
        Event::Start(Tag::Link { dest_url, .. }) => dest_url.strip_prefix('#')?,
        Event::Html(html) | Event::InlineHtml(html) => {
            html.split_once("href=\"#")?.1.split('"').next()?
        }
        _ => return None,
    };
    Some(percent_encoding::percent_decode_str(fragment).decode_utf8_lossy().to_lowercase())
}

/// Returns the id that GitHub derives from a heading.
fn create_slug(heading: &str) -> String {
    let is_dropped = |character: char| !character.is_alphanumeric() && !"-_ ".contains(character);
    heading.trim().to_lowercase().replace(is_dropped, "").replace(' ', "-")
}
