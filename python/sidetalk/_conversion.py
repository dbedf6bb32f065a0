"""Conversion to and from the generated types, whose ranges count UTF-16 code units."""

from bisect import bisect_left
from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from itertools import accumulate
from typing import Any

from ._errors import InvalidArgumentError
from ._ffi import sidetalk as ffi
from ._types import Message, Options, RuntimeOptions, Span, TranslatedEntity, Translation


class Utf16Offsets:
    """Converts the ranges of one text."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def offsets(self) -> list[int]:
        lengths = (2 if character > "\uffff" else 1 for character in self.text)
        return list(accumulate(lengths, initial=0))

    def encode_span(self, start: int, end: int) -> Any:
        if not 0 <= start <= end <= len(self.text):
            raise InvalidArgumentError(
                f"the range ({start}, {end}) is invalid for a text of length {len(self.text)}"
            )
        return ffi.TextSpan(start=self.offsets[start], end=self.offsets[end])

    def decode_span(self, span: Any) -> Span:
        return Span(bisect_left(self.offsets, span.start), bisect_left(self.offsets, span.end))

    def decode_entities(self, entities: list[Any]) -> list[TranslatedEntity]:
        return [TranslatedEntity(*self.decode_span(it.span), it.source_index) for it in entities]


def encode_enum(enum: type[Enum], parameter: str, name: str | None) -> Any:
    if name is None:
        return None
    if (member := enum.__members__.get(str(name).upper())) is None:
        choices = ", ".join(enum.__members__).lower()
        raise InvalidArgumentError(f"{parameter} ({name!r}) must be one of {choices}")
    return member


def list_strings(strings: str | Iterable[str]) -> list[str]:
    """Treats a single `str` as one item, not as its characters."""
    return [strings] if isinstance(strings, str) else list(strings)


def check_keywords(options: Options | RuntimeOptions, known: Iterable[str]) -> None:
    if unknown := options.keys() - known:
        choices = ", ".join(known)
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the options are {choices}")


def encode_runtime_options(options: RuntimeOptions) -> Any:
    check_keywords(options, RuntimeOptions.__annotations__)
    return ffi.RuntimeOptions(
        threads=options.get("threads"),
        device=encode_enum(ffi.Device, "device", options.get("device", "cpu")),
        placement=encode_enum(ffi.Placement, "placement", options.get("placement", "whole")),
    )


def encode_options(options: Options) -> Any:
    check_keywords(options, Options.__annotations__)
    context = encode_enum(ffi.ContextPolicy, "context", options.get("context"))
    return ffi.Options(**{**options, "context": context})


def encode_message(message: Message) -> Any:
    if not isinstance(message, Message):
        raise TypeError(f"message must be a sidetalk.Message, not {type(message).__name__}")
    offsets = Utf16Offsets(message.text)
    return ffi.Message(
        id=message.id,
        speaker=message.speaker,
        text=message.text,
        _from=message.source_language,
        seq=message.seq,
        reply_to=message.reply_to,
        formality=encode_enum(ffi.Register, "formality", message.formality),
        glossary=dict(message.glossary),
        keep=list_strings(message.keep),
        keep_spans=[offsets.encode_span(*span) for span in message.keep_spans],
        draft=message.draft,
        entities=[
            ffi.TextEntity(span=offsets.encode_span(start, end), kind=ffi.parse_entity_kind(kind))
            for start, end, kind in message.entities
        ],
    )


def decode_translation(result: Any, source_text: str) -> Translation:
    source, target = Utf16Offsets(source_text), Utf16Offsets(result.text)
    alternatives = zip(result.alternatives, result.alternative_entities, strict=False)
    return Translation(
        text=result.text,
        status=result.status.name.lower(),
        source_language=result._from,
        target_language=result.to,
        warnings=[warning.name.lower() for warning in result.warnings],
        confidence=result.confidence,
        context=result.context,
        alternatives=result.alternatives,
        entities=target.decode_entities(result.entities),
        alternative_entities=[Utf16Offsets(text).decode_entities(it) for text, it in alternatives],
        alignment=[
            (source.decode_span(pair.source), target.decode_span(pair.target))
            for pair in result.alignment
        ],
    )


def decode_row(
    results: list[Any], source_text: str, targets: list[str], is_single_target: bool
) -> Translation | dict[str, Translation]:
    """Returns the translation of one text, or a mapping from each of `targets` to one."""
    translations = [decode_translation(result, source_text) for result in results]
    return translations[0] if is_single_target else dict(zip(targets, translations, strict=True))
