//! Separation of a WhatsApp message's prose from the text that the app adds.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use crate::parsers::lines::split_lines;
use crate::summary::SkipReason;
use crate::unit::UnitBuilder;

/// iOS writes this left-to-right mark before the text that it generates.
const NOTICE_MARK: char = '\u{200e}';
const MAX_ANNOTATION_WORDS: usize = 6;
const ATTACHMENT_EXTENSIONS: &str = "3gp aac amr apk avi csv doc docx epub gif heic html ics jpeg \
    jpg m4a mkv mov mp3 mp4 odp ods odt ogg opus pdf png ppt pptx rar rtf txt vcf wav webp xls xlsx zip";

/// The lowercase notices that Android formats as messages, and its suffixes for attachments.
static NOTICES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("notices.txt").lines().collect());

pub fn parse_message(builder: &mut UnitBuilder<'_>, mut range: Range<usize>) {
    let text = builder.source();
    let mut lines = split_lines(text, range.clone()).filter(|line| !line.is_empty());
    let Some(first_range) = lines.next() else { return };
    let first_line = &text[first_range.clone()];
    let is_label = first_line.ends_with(':') && !first_line.contains(char::is_lowercase);
    if is_label && lines.clone().any(|line| find_poll_option(text, line).is_some()) {
        for line in lines {
            builder.add_text(find_poll_option(text, line.clone()).unwrap_or(line));
            builder.end_unit();
        }
        return;
    }
    let file_name = find_attachment(first_line);
    if file_name.is_some() || is_notice(first_line) {
        builder.skip_passage(SkipReason::Notice);
        // Android repeats a document's name on the next line, in place of a caption.
        let is_name = |line: &Range<usize>| {
            file_name
                .and_then(|name| name.strip_prefix(&text[line.clone()]))
                .is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        range.start = lines.next().filter(is_name).unwrap_or(first_range).end;
    }
    builder.add_text(range.start..range.start + strip_annotations(&text[range]).len());
    builder.end_unit();
}

fn is_notice(line: &str) -> bool {
    let is_location = |(label, url): (&str, &str)| {
        !label.contains(' ') && url.starts_with("https://maps.google.")
    };
    line.starts_with(NOTICE_MARK)
        || strip_annotations(line).is_empty()
        || line.split_once(": ").is_some_and(is_location)
        || NOTICES.contains(&*line.trim_end_matches('.').to_lowercase())
}

/// Returns the file name in "IMG-0042.jpg (file attached)" or "plan.pdf • 3 pages document omitted".
fn find_attachment(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(NOTICE_MARK);
    let name = match line.split_once(NOTICE_MARK) {
        Some((name, _)) => name.trim_end_matches([' ', '•']),
        None => {
            let (name, suffix) = line.strip_suffix(')')?.rsplit_once(" (")?;
            if NOTICES.contains(&*suffix.to_lowercase()) {
                return Some(name);
            }
            // In a language that is not listed, the suffix is still at most three words.
            Some(name).filter(|name| !name.contains(' ') && suffix.matches(' ').count() < 3)?
        }
    };
    let extension = name.rsplit_once('.')?.1.to_lowercase();
    ATTACHMENT_EXTENSIONS.split(' ').any(|known| known == extension).then_some(name)
}

/// Removes trailing annotations, such as `<This message was edited>` or iOS's "image omitted".
fn strip_annotations(mut message: &str) -> &str {
    let is_short = |text: &str| {
        text.split_whitespace().nth(MAX_ANNOTATION_WORDS).is_none() && !text.contains('\n')
    };
    let is_bracketed_notice = |text: &str| {
        text.strip_suffix('>').is_some_and(|text| {
            text.starts_with(|first: char| first.is_alphabetic() && !first.is_lowercase())
                && text.contains(' ')
                && text.ends_with(|last: char| last.is_alphanumeric() || last == '.')
        })
    };
    while let Some((rest, _)) = [
        message.rsplit_once(NOTICE_MARK).filter(|(rest, _)| rest.ends_with(char::is_whitespace)),
        message.rsplit_once('<').filter(|(_, annotation)| is_bracketed_notice(annotation)),
    ]
    .into_iter()
    .flatten()
    .find(|(_, annotation)| is_short(annotation))
    {
        message = rest.trim_end();
    }
    message
}

/// Returns the range of "At home" in the `line` "OPTION: At home (1 vote)".
fn find_poll_option(text: &str, line: Range<usize>) -> Option<Range<usize>> {
    let (label, rest) = text[line.clone()].split_once(": ")?;
    let (option, votes) = rest.strip_suffix(')')?.rsplit_once(" (")?;
    let is_option = !label.contains(char::is_lowercase) && votes.contains(char::is_numeric);
    is_option.then(|| line.end - rest.len()..line.end - rest.len() + option.len())
}
