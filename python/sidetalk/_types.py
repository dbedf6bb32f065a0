"""The arguments and results. Ranges are `str` indices."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple, TypedDict

Register = Literal["informal", "formal"]
# Not `Sequence[str]`, which a single `str` also matches.
StringList = list[str] | tuple[str, ...]


class Span(NamedTuple):
    """The range `text[start:end]`."""

    start: int
    end: int


class Entity(NamedTuple):
    """A formatted range of a message. `kind` is a name such as bold, spoiler or code."""

    start: int
    end: int
    kind: str = "style"


class TranslatedEntity(NamedTuple):
    """A range of a translation that corresponds to `message.entities[source_index]`."""

    start: int
    end: int
    source_index: int


@dataclass(frozen=True)
class Message:
    """One message of a chat."""

    id: str
    """Unique in its conversation. The same id with a new text is an edit."""
    speaker: str
    text: str
    source_language: str | None = None
    """A code such as `en` or `pt-BR`. It is detected by default."""
    _: KW_ONLY
    seq: float | None = None
    """The sort key in the conversation, such as a timestamp. By default the message is appended."""
    reply_to: str | None = None
    formality: Register | None = None
    """The register of the translation. It is inferred from the conversation by default."""
    glossary: Mapping[str, str] = field(default_factory=dict)
    keep: StringList = ()
    """Strings that are copied untranslated wherever they occur as whole words."""
    keep_spans: Sequence[tuple[int, int]] = ()
    entities: Sequence[Entity] = ()
    draft: str | None = None
    """An earlier translation, such as the last preview. It affects only latency."""


@dataclass(frozen=True)
class Translation:
    """The result for one text and target language. `str()` returns its `text`."""

    text: str
    """The translation, or the source text unless `status` is `translated`."""
    status: Literal["translated", "unchanged", "needs_language"]
    source_language: str | None
    target_language: str
    warnings: list[str]
    """The checks that `text` failed, such as `changed_number`."""
    confidence: float
    """The estimated quality of the worst sentence, from 0 to 1."""
    context: list[str]
    """The ids of the messages used as context, the most relevant first."""
    alternatives: list[str]
    entities: list[TranslatedEntity]
    alternative_entities: list[list[TranslatedEntity]]
    alignment: list[tuple[Span, Span]]
    """Pairs of a source word and a word that translates it, if requested."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Update:
    """The progress of a stream. Each update replaces the previous one."""

    settled: str
    """The sentences that no longer change."""
    tentative: str
    """The sentence that is being decoded."""
    translation: Translation | None = None
    """The result, in the last update only."""

    @property
    def text(self) -> str:
        """The text to display."""
        return self.settled + self.tentative


@dataclass(frozen=True)
class ModelInfo:
    """The model's metadata and runtime configuration."""

    name: str
    licence: str
    card: str = field(repr=False)
    languages: list[str]
    precision: str
    kernels: str
    threads: int


class RuntimeOptions(TypedDict, total=False):
    """The keyword arguments for opening a model."""

    threads: int | None
    """The default depends on the CPU."""
    device: Literal["cpu", "auto", "cuda", "vulkan", "metal"]
    placement: Literal["whole", "split"]


class Options(TypedDict, total=False):
    """The keyword arguments of a translation."""

    beam: int
    """The beam size. The default, 1, selects greedy search."""
    alternatives: int
    """The maximum number of alternative translations."""
    alignment: bool
    context: Literal["nobody", "own", "others", "everybody"] | None
    """The speakers whose previous messages are context."""
    max_tokens: int | None
    """The maximum output tokens per sentence."""
    time_limit_ms: int | None
    """The timeout, excluding time in the queue."""
    backfill: bool
    """Runs at low priority. A message then needs `seq`."""
