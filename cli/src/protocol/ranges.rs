//! Entities, kept ranges and word alignment in JSON, which counts UTF-16 code units.

use std::cell::LazyCell;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use sidetalk::internal::text::Utf16Offsets;
use sidetalk::{AlignedRanges, Entity, EntityKind, TranslatedEntity};

/// The fields that may name an entity's kind: those of the Bot API and TDLib, of Signal, and of
/// MTProto.
const KIND_FIELDS: [&str; 4] = ["/type", "/type/@type", "/style", "/_"];
/// Signal marks a mention with one of these fields instead of a style.
const MENTION_FIELDS: [&str; 2] = ["mentionAci", "mentionUuid"];
/// The names of Signal's `BodyRange.Style`, by number.
const SIGNAL_STYLES: [&str; 6] =
    ["none", "bold", "italic", "spoiler", "strikethrough", "monospace"];

/// Parses the `[start, end]` pairs of `keep_ranges`. An entity's fields are accepted too.
pub fn parse_keep_ranges(ranges: &[Value], text: &str) -> Result<Vec<Range<usize>>> {
    parse_list("keep_ranges", ranges, text, |value, offsets| {
        match value.as_array().map(Vec::as_slice) {
            None => parse_entity_range(value, offsets),
            Some([start, end]) => {
                Ok(offsets.to_byte_range(parse_count(start, "start")?..parse_count(end, "end")?)?)
            }
            Some(_) => bail!("a range must be [start, end]"),
        }
    })
}

pub fn parse_entities(entities: &[Value], text: &str) -> Result<Vec<Entity>> {
    parse_list("entities", entities, text, |entity, offsets| {
        Ok(Entity { range: parse_entity_range(entity, offsets)?, kind: classify_entity(entity) })
    })
}

/// Returns a copy of the request's entity for each of `translated`, with its range in `text`.
/// `originals` must have passed [`parse_entities`].
pub fn format_entities(originals: &[Value], translated: &[TranslatedEntity], text: &str) -> Value {
    let offsets = Utf16Offsets::new(text);
    let format_entity = |TranslatedEntity { range, source_index }: &TranslatedEntity| {
        let ([start, end], mut entity) =
            (offsets.to_utf16_range(range), originals[*source_index].clone());
        let offset_field = get_offset_field(&entity);
        entity[offset_field] = start.into();
        entity["length"] = (end - start).into();
        entity
    };
    translated.iter().map(format_entity).collect()
}

pub fn format_alignment(alignment: &[AlignedRanges], source: &str, target: &str) -> Value {
    let [source, target] = [source, target].map(Utf16Offsets::new);
    let format_pair = |pair: &AlignedRanges| json!({ "source": source.to_utf16_range(&pair.source), "target": target.to_utf16_range(&pair.target) });
    alignment.iter().map(format_pair).collect()
}

fn parse_list<T>(
    field: &str,
    values: &[Value],
    text: &str,
    parse_value: impl Fn(&Value, &Utf16Offsets) -> Result<T>,
) -> Result<Vec<T>> {
    let offsets = LazyCell::new(|| Utf16Offsets::new(text));
    let parse_item = |(index, value)| {
        parse_value(value, &offsets).with_context(|| format!("\"{field}\"[{index}]"))
    };
    values.iter().enumerate().map(parse_item).collect()
}

/// Telegram's field is `offset`, and Signal's is `start`.
fn get_offset_field(entity: &Value) -> &'static str {
    if entity["offset"].is_null() && !entity["start"].is_null() { "start" } else { "offset" }
}

fn parse_entity_range(entity: &Value, offsets: &Utf16Offsets) -> Result<Range<usize>> {
    let offset_field = get_offset_field(entity);
    let start = parse_count(&entity[offset_field], offset_field)?;
    let end = start.saturating_add(parse_count(&entity["length"], "length")?);
    Ok(offsets.to_byte_range(start..end)?)
}

fn parse_count(value: &Value, name: &str) -> Result<i64> {
    value.as_i64().with_context(|| format!("{name} must be an integer"))
}

fn classify_entity(entity: &Value) -> EntityKind {
    if MENTION_FIELDS.iter().any(|field| !entity[field].is_null()) {
        return EntityKind::Verbatim;
    }
    let names = KIND_FIELDS.iter().filter_map(|field| entity.pointer(field)?.as_str());
    let style_number = entity["style"].as_u64().and_then(|number| usize::try_from(number).ok());
    let numbered_style = style_number.and_then(|number| SIGNAL_STYLES.get(number).copied());
    let mut kinds = names.chain(numbered_style).map(EntityKind::from_name);
    kinds.find(|&kind| kind != EntityKind::Style).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn telegram_and_signal_entities_are_classified() {
        use EntityKind::{Spoiler, Strikethrough, Style, Verbatim};
        for (entity, expected) in [
            (json!({}), Style),
            (json!({"type": "text_link", "url": "https://example.org"}), Style),
            (json!({"type": "url"}), Verbatim),
            (json!({"type": "spoiler"}), Spoiler),
            (json!({"type": {"@type": "textEntityTypeCode"}}), Verbatim),
            (json!({"_": "messageEntityStrike"}), Strikethrough),
            (json!({"type": "style", "style": "STRIKETHROUGH"}), Strikethrough),
            (json!({"style": 3}), Spoiler),
            (json!({"style": 99}), Style),
            (json!({"mentionAci": "a1"}), Verbatim),
        ] {
            assert_eq!(classify_entity(&entity), expected, "{entity}");
        }
    }
}
