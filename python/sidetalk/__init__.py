"""On-device conversation translation with quantized M2M100 models.

>>> import sidetalk
>>> sidetalk.Translator.starter().translate("Good morning!", "en", "de").text
'Guten Morgen!'
"""

from ._conversation import Conversation
from ._errors import (
    ClosedError,
    GpuError,
    InvalidArgumentError,
    InvalidModelError,
    InvalidSnapshotError,
    SidetalkError,
    SupersededError,
    TimedOutError,
    UnreadableModelError,
    UnsupportedLanguageError,
)
from ._translator import Translator, set_cache_directory, verify
from ._types import (
    Entity,
    Message,
    ModelInfo,
    Options,
    RuntimeOptions,
    Span,
    TranslatedEntity,
    Translation,
    Update,
)

__all__ = [
    "ClosedError",
    "Conversation",
    "Entity",
    "GpuError",
    "InvalidArgumentError",
    "InvalidModelError",
    "InvalidSnapshotError",
    "Message",
    "ModelInfo",
    "Options",
    "RuntimeOptions",
    "SidetalkError",
    "Span",
    "SupersededError",
    "TimedOutError",
    "TranslatedEntity",
    "Translation",
    "Translator",
    "UnreadableModelError",
    "UnsupportedLanguageError",
    "Update",
    "set_cache_directory",
    "verify",
]
