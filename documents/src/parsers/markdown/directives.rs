//! The block syntax that site generators add to Markdown: MkDocs' `!!! note`, `:::note`, and
//! MDX's `import`.
//!
//! It is replaced by CommonMark of the same length, so that the offsets of the source stay valid.

use std::ops::Range;

/// The markers of MkDocs blocks, whose content is indented like that of `LIST_MARKER`.
const INDENTED_MARKERS: [&str; 4] = ["!!! ", "??? ", "???+ ", "=== \""];
const LIST_MARKER: &str = "-   ";
const FENCE_MARKER: &str = ":::";
const EXPORT_PREFIXES: [&str; 3] = ["export const ", "export default ", "export function "];

/// Returns `source` with a thematic break for each directive line, and spaces for MDX statements.
pub fn mask_directives(source: &str) -> String {
    let (mut masked, mut is_statement, mut follows_blank) = (String::new(), false, true);
    for line in source.split_inclusive('\n') {
        let content = line.trim_ascii();
        // A statement may be inside a code block or a script, whose last line must stay.
        let ends_block = content.is_empty() || content.starts_with(['`', '~', '<']);
        is_statement = !ends_block && (is_statement || follows_blank && starts_statement(line));
        follows_blank = content.is_empty();
        let is_indented = INDENTED_MARKERS.iter().any(|marker| content.starts_with(marker));
        let mask = if is_statement {
            " ".repeat(content.len())
        } else if content.starts_with(FENCE_MARKER) {
            "_".repeat(content.len())
        } else if is_indented && is_directive(content) && content.len() >= LIST_MARKER.len() + 3 {
            LIST_MARKER.to_owned() + &"_".repeat(content.len() - LIST_MARKER.len())
        } else {
            masked += line;
            continue;
        };
        masked += &line.replacen(content, &mask, 1);
    }
    masked
}

/// Whether `line` has only type names before its title, unlike the prose "!!! Do not touch !!!".
fn is_directive(line: &str) -> bool {
    let names = line.split('"').next().unwrap_or_default().split_whitespace().skip(1);
    names.clone().count() <= 3
        && names.flat_map(str::chars).all(|it| it.is_ascii_alphabetic() || it == '-')
}

fn starts_statement(line: &str) -> bool {
    line.starts_with("import ")
        && line.contains(['\'', '"', '{'])
        && !line.trim_end().ends_with('.')
        || EXPORT_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
}

/// Returns the range of the title in the directive that was masked as the thematic break `rule`.
pub fn find_title(source: &str, rule: Range<usize>) -> Option<Range<usize>> {
    let start = source[..rule.start].rfind('\n').map_or(0, |offset| offset + 1);
    let line = source[start..rule.end].trim_end();
    let (title, suffix_length) = match line.trim_start().strip_prefix(FENCE_MARKER) {
        None => (line.strip_suffix('"')?.split_once('"')?.1, 1),
        Some(directive) => {
            let name = directive.trim_start_matches([':', ' ']);
            let rest = name.trim_start_matches(|it: char| it.is_alphanumeric() || it == '-');
            match rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(title) => (title, 1),
                None => (rest.strip_prefix(' ').filter(|it| !it.contains(['{', '=', ':']))?, 0),
            }
        }
    };
    let end = start + line.len() - suffix_length;
    Some(end - title.len()..end)
}
