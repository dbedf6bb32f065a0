//! Conversion of a paragraph's element tree to a flat list of texts and objects.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::ops::Range;

use roxmltree::Node;
use sidetalk::internal::text::has_letters;

use super::names::{find_content_range, get_attribute, get_name};
use super::style::{AutomaticStyles, Style};
use super::types::{Dialect, Piece, Role, Run, XmlPart};
use crate::summary::SkipReason;

/// A longer link or field is translated apart from the text around it.
const MAX_INLINE_BYTES: usize = 1000;
/// A gap of this many spaces aligns columns, like a tab.
const MIN_GAP_SPACES: usize = 3;
/// Word's own limit.
const MAX_FIELD_DEPTH: usize = 20;
/// The fields whose result is prose, and those that have no visible result.
const PROSE_FIELDS: [&str; 5] = ["HYPERLINK", "REF", "STYLEREF", "SUBJECT", "TITLE"];
const HIDDEN_FIELDS: [&str; 3] = ["TA", "TC", "XE"];

pub struct Item {
    pub role: Role,
    /// The text, or a field's instruction.
    pub text: String,
    pub pieces: Range<usize>,
    /// The run of a text, or the main run inside a link.
    pub run: Option<usize>,
    is_in_link: bool,
}

pub struct Flattener<'a> {
    part: &'a mut XmlPart,
    styles: &'a AutomaticStyles<'a>,
    dialect: Dialect,
    items: Vec<Item>,
    /// For each open field, the item index of its start and, once it is known, of its result.
    fields: Vec<(usize, Option<usize>)>,
    /// The piece of each range start that has not ended, by element name and id.
    range_starts: HashMap<(String, String), usize>,
    /// Whether OpenDocument collapses a space at this position.
    follows_space: bool,
}

impl<'a> Flattener<'a> {
    /// Returns the items of `paragraph`, and adds their pieces and runs to `part`.
    pub fn flatten_paragraph(
        paragraph: Node<'_, '_>,
        dialect: Dialect,
        styles: &'a AutomaticStyles<'a>,
        part: &'a mut XmlPart,
    ) -> Vec<Item> {
        let (items, fields, range_starts) = <_>::default();
        let mut flattener =
            Self { part, styles, dialect, items, fields, range_starts, follows_space: true };
        flattener.add_children(paragraph, None);
        flattener.items
    }

    fn add_children(&mut self, element: Node<'_, '_>, run: Option<usize>) {
        element.children().for_each(|child| self.add_node(child, run));
    }

    fn add_node(&mut self, node: Node<'_, '_>, run: Option<usize>) {
        if node.is_text() && !matches!(self.dialect, Dialect::Word | Dialect::Drawing) {
            let text = self.collapse_spaces(node.text().unwrap_or_default());
            return self.add_text(node, run, text);
        }
        let role = match get_name(node) {
            _ if !node.is_element() => return,
            ("w" | "a", "t") => {
                return self.add_text(node, run, node.text().unwrap_or_default().to_owned());
            }
            ("w", "noBreakHyphen") => return self.add_text(node, run, "-".to_owned()),
            ("text", "s")
                if get_attribute(node, "c").is_none_or(|count| ["1", "2"].contains(&count)) =>
            {
                return self.add_text(node, run, " ".to_owned());
            }
            ("w", "r" | "ins" | "moveTo" | "smartTag") | ("a", "r") | ("text", "span") => {
                return self.add_run(node, run);
            }
            ("w", "hyperlink" | "fldSimple" | "customXml" | "dir" | "bdo" | "sdt")
            | ("text", "a" | "meta") => return self.add_link(node, run),
            ("w", "fldChar" | "instrText") => return self.add_field_part(node, run),
            // A phonetic guide belongs to characters that the translation no longer has.
            ("w", "ruby" | "rubyBase") => return self.add_children(node, None),
            ("text", "ruby" | "ruby-base") => return self.add_children(node, run),
            ("w", "rt" | "rubyPr") | ("text", "ruby-text") => return,
            // These describe the layout or the spelling of the source text.
            ("w", "proofErr" | "lastRenderedPageBreak" | "softHyphen")
            | ("text", "soft-page-break") => return,
            ("w", "br") if get_attribute(node, "type").is_some_and(|it| it != "textWrapping") => {
                Role::Boundary
            }
            ("w", "br" | "cr") | ("a", "br") | ("text", "line-break") => Role::LineBreak,
            ("w" | "text", "tab" | "ptab" | "s") | (_, "oMathPara") => Role::Boundary,
            (_, name) if name.ends_with("Pr") => Role::Boundary,
            ("w", "del" | "moveFrom") => {
                self.part.skipped.push(SkipReason::TrackedDeletion);
                Role::After
            }
            _ => self.classify_object(node),
        };
        self.follows_space &= matches!(role, Role::Before | Role::After);
        self.push_item(role, node.range(), run, String::new());
    }

    /// Returns the role of an element that is copied, and pairs the ends of ranges.
    fn classify_object(&mut self, element: Node<'_, '_>) -> Role {
        let name = element.tag_name().name();
        let id =
            ["name", "change-id", "id"].into_iter().rev().find_map(|it| get_attribute(element, it));
        let create_key = |stem: &str| (stem.to_owned(), id.unwrap_or_default().to_owned());
        let (piece, start_stem) =
            (self.part.pieces.len(), name.strip_suffix("Start").or(name.strip_suffix("-start")));
        if let Some(stem) =
            start_stem.or(Some(name).filter(|_| name == "annotation" && id.is_some()))
        {
            self.range_starts.insert(create_key(stem), piece);
            return Role::Before;
        } else if let Some(stem) = name.strip_suffix("End").or(name.strip_suffix("-end"))
            && let Some(start) = self.range_starts.remove(&create_key(stem))
        {
            self.part.counterparts.extend([(start, piece), (piece, start)]);
        }
        let is_word = match name {
            "annotation" | "note" | "pict" | "AlternateContent" => false,
            "drawing" => element.children().any(|child| child.tag_name().name() == "inline"),
            "object" | "pgNum" | "sym" => true,
            _ => get_attribute(element, "anchor-type").map_or_else(
                || {
                    element
                        .descendants()
                        .any(|it| it.is_text() && it.text().is_some_and(|it| !it.trim().is_empty()))
                },
                |anchor| anchor == "as-char",
            ),
        };
        if is_word { Role::Protected } else { Role::After }
    }

    fn collapse_spaces(&mut self, text: &str) -> String {
        let is_kept = |character: &char| {
            let is_space = character.is_ascii_whitespace();
            !(std::mem::replace(&mut self.follows_space, is_space) && is_space)
        };
        text.chars().filter(is_kept).collect()
    }

    fn add_text(&mut self, node: Node<'_, '_>, run: Option<usize>, text: String) {
        let (style, word) = (self.part.get_style(run), text.trim());
        let role = match word.is_empty() {
            _ if text.is_empty() => return,
            true if text.len() >= MIN_GAP_SPACES => Role::Boundary,
            false if style.is_code => Role::Protected,
            false if style.is_script && !(word.contains(' ') && has_letters(word)) => Role::Script,
            _ => Role::Text,
        };
        let is_object = role != Role::Text;
        let needs_space = is_object && text.ends_with(' ');
        let previous = self.items.last().filter(|it| is_object && it.role == role);
        let start = self.items.len() - usize::from(previous.is_some());
        self.push_item(
            role,
            node.range(),
            run,
            text.replace(|it: char| it.is_ascii_control() && it != '\t', " "),
        );
        if is_object {
            self.merge_items(start..self.items.len(), role);
        }
        if needs_space && role == Role::Script {
            self.push_item(Role::Text, 0..0, None, " ".to_owned());
        }
    }

    fn add_run(&mut self, element: Node<'_, '_>, parent: Option<usize>) {
        let Some(mut content) = find_content_range(element) else { return };
        let properties =
            element.first_element_child().filter(|it| it.tag_name().name().ends_with("Pr"));
        let style = match element.tag_name().name() {
            "span" => self.styles.resolve_style(element),
            "r" => properties.map(|it| Style::default().add_properties(it)).unwrap_or_default(),
            _ => Style::default().add_attributes(element),
        };
        content.start = properties.map_or(content.start, |it| it.range().end);
        let (open, close) =
            (element.range().start..content.start, content.end..element.range().end);
        let markup_bytes =
            open.len() + close.len() + parent.map_or(0, |it| self.part.runs[it].markup_bytes);
        let style = self.part.get_style(parent).add_style(style);
        self.part.runs.push(Run { open, close, parent, style, markup_bytes });
        let run = Some(self.part.runs.len() - 1);
        element
            .children()
            .filter(|&it| Some(it) != properties)
            .for_each(|it| self.add_node(it, run));
    }

    /// Adds an element that has an identity, and so cannot be repeated like a run.
    fn add_link(&mut self, element: Node<'_, '_>, run: Option<usize>) {
        let container = element.children().find(|&it| get_name(it) == ("w", "sdtContent"));
        let container = container.unwrap_or(element);
        let Some(content) = find_content_range(container) else {
            return self.push_item(Role::After, element.range(), run, String::new());
        };
        let (start, outer_fields) = (self.items.len(), take(&mut self.fields));
        self.push_item(Role::Open, element.range().start..content.start, None, String::new());
        self.add_children(container, run);
        self.push_item(Role::Close, content.end..element.range().end, None, String::new());
        self.fields = outer_fields;
        self.finish_link(
            start,
            get_attribute(element, "instr").is_none_or(|it| is_field_in(&PROSE_FIELDS, it)),
        );
    }

    /// Adds a part of a Word field. The parts stay boundaries unless it ends in the same element.
    fn add_field_part(&mut self, element: Node<'_, '_>, run: Option<usize>) {
        let (index, instruction) = (self.items.len(), element.text().unwrap_or_default());
        self.push_item(Role::Boundary, element.range(), run, instruction.to_owned());
        match (get_attribute(element, "fldCharType"), self.fields.last_mut()) {
            (Some("separate"), Some((_, result))) => *result = Some(index + 1),
            (Some("begin"), _) => {
                self.fields.truncate(MAX_FIELD_DEPTH);
                self.fields.push((index, None));
            }
            (Some("end"), Some(&mut (start, result))) => {
                self.fields.pop();
                let header = start..result.unwrap_or(index);
                let instruction =
                    String::from_iter(self.items[header.clone()].iter().map(|it| &*it.text));
                if is_field_in(&HIDDEN_FIELDS, &instruction) {
                    return self.merge_items(start..index + 1, Role::After);
                }
                self.items[index].role = Role::Close;
                self.merge_items(header, Role::Open);
                self.finish_link(start, is_field_in(&PROSE_FIELDS, &instruction));
            }
            _ => {}
        }
    }

    /// Decides how the link or field from item `start` to the last item is translated.
    fn finish_link(&mut self, start: usize, is_prose: bool) {
        let last = self.items.len() - 1;
        let content = &self.items[start + 1..last];
        let text = String::from_iter(
            content.iter().filter(|it| it.role == Role::Text).map(|it| &*it.text),
        );
        let is_divided =
            content.iter().any(|it| matches!(it.role, Role::Boundary | Role::LineBreak));
        if !is_prose || !has_letters(&text) {
            let is_mark = |it: &Item| matches!(it.role, Role::Script | Role::Before | Role::After);
            let role =
                if is_prose && content.iter().all(is_mark) { Role::After } else { Role::Protected };
            self.merge_items(start..last + 1, role);
        } else if is_divided || text.len() > MAX_INLINE_BYTES {
            [start, last].into_iter().for_each(|index| self.items[index].role = Role::Boundary);
        } else {
            self.items[start].run = find_main_run(content, self.part);
            self.items[start..].iter_mut().for_each(|item| item.is_in_link = true);
        }
    }

    fn push_item(&mut self, role: Role, range: Range<usize>, run: Option<usize>, text: String) {
        let index = self.part.pieces.len();
        self.part.pieces.push(Piece { range, run });
        self.items.push(Item { role, text, pieces: index..index + 1, run, is_in_link: false });
    }

    /// Replaces the non-empty `range` of items by one object.
    fn merge_items(&mut self, range: Range<usize>, role: Role) {
        let pieces = self.items[range.start].pieces.start..self.items[range.end - 1].pieces.end;
        let item = Item { role, text: String::new(), pieces, run: None, is_in_link: false };
        self.items.splice(range, [item]);
    }
}

fn is_field_in(names: &[&str], instruction: &str) -> bool {
    let name = instruction.split_whitespace().next().unwrap_or_default();
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Returns the first run of the style that has the most text. Text in links only breaks ties.
pub fn find_main_run(items: &[Item], part: &XmlPart) -> Option<usize> {
    let mut totals = BTreeMap::new();
    for item in items.iter().filter(|item| item.role == Role::Text && !item.text.trim().is_empty())
    {
        let (lengths, _) = totals.entry(part.get_style(item.run).key).or_insert(([0; 2], item.run));
        lengths[usize::from(item.is_in_link)] += item.text.trim().len();
    }
    totals.into_values().max_by_key(|&(lengths, _)| lengths)?.1
}
