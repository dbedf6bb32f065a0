"""Opening a model, and the calls that need no conversation."""

import json
import os
from typing import Any, Literal, Self, Unpack, overload

from ._calls import call_native, wait_for_result
from ._conversation import Conversation
from ._conversion import (
    decode_row,
    encode_enum,
    encode_options,
    encode_runtime_options,
    list_strings,
)
from ._ffi import sidetalk as ffi
from ._types import ModelInfo, Options, RuntimeOptions, StringList, Translation


def verify(path: str | os.PathLike[str]) -> bool:
    """Hashes a model file, and raises `InvalidModelError` if it is corrupt.

    Returns False if the file has no checksum (format 1).
    """
    return call_native(ffi.verify_model, os.fspath(path)) is ffi.Integrity.INTACT


def set_cache_directory(path: str | os.PathLike[str]) -> None:
    """Sets the directory in which this process records the model files that it has verified."""
    call_native(ffi.set_cache_directory, os.fspath(path))


class Translator:
    """A model and the threads that run it. Create it with `open` or `starter`.

    All methods are thread-safe, and release the GIL while they wait. Translations run one at a
    time, in call order.
    """

    info: ModelInfo

    def __init__(self, native: Any) -> None:
        if not isinstance(native, ffi.NativeTranslator):
            raise TypeError("use Translator.open(path) or Translator.starter()")
        self._native = native
        self.info = ModelInfo(**vars(native.get_info()))

    @classmethod
    def open(cls, path: str | os.PathLike[str], **options: Unpack[RuntimeOptions]) -> Self:
        """Memory-maps a model file, and verifies it on first use."""
        arguments = os.fspath(path), encode_runtime_options(options)
        return cls(call_native(ffi.NativeTranslator.from_path, *arguments))

    @classmethod
    def starter(cls, **options: Unpack[RuntimeOptions]) -> Self:
        """Loads the embedded English-German model."""
        return cls(call_native(ffi.NativeTranslator.from_starter, encode_runtime_options(options)))

    @overload
    def translate(
        self,
        text: str,
        source_language: str | None,
        target_language: str,
        **options: Unpack[Options],
    ) -> Translation: ...

    @overload
    def translate(
        self,
        text: StringList,
        source_language: str | None,
        target_language: str,
        **options: Unpack[Options],
    ) -> list[Translation]: ...

    @overload
    def translate(
        self,
        text: str,
        source_language: str | None,
        target_language: StringList,
        **options: Unpack[Options],
    ) -> dict[str, Translation]: ...

    @overload
    def translate(
        self,
        text: StringList,
        source_language: str | None,
        target_language: StringList,
        **options: Unpack[Options],
    ) -> list[dict[str, Translation]]: ...

    def translate(
        self,
        text: str | StringList,
        source_language: str | None,
        target_language: str | StringList,
        **options: Unpack[Options],
    ) -> object:
        """Translates a text, or a list of independent texts in batches.

        If `source_language` is None, it is detected for each text. For a list of target languages,
        each text is encoded once, and its result maps each language to the translation.
        """
        texts, targets = list_strings(text), list_strings(target_language)
        arguments = texts, source_language, targets, encode_options(options)
        event = wait_for_result(ffi.BlockingCall.submit_texts, self._native, *arguments)
        count, is_single_target = len(targets), isinstance(target_language, str)
        results = event.translations
        rows = [
            decode_row(results[index * count : (index + 1) * count], it, targets, is_single_target)
            for index, it in enumerate(texts)
        ]
        return rows[0] if isinstance(text, str) else rows

    def conversation(self) -> Conversation:
        """Creates an empty conversation."""
        return Conversation(self._native.create_conversation())

    def resume(self, snapshot: str) -> Conversation:
        """Restores a conversation from `Conversation.snapshot`."""
        return Conversation(call_native(self._native.resume_conversation, snapshot))

    def detect_language(self, text: str, likely: StringList = ()) -> str | None:
        """Returns the language of `text`, or None if it is unknown or the model lacks it."""
        language: str | None = call_native(self._native.detect_language, text, list_strings(likely))
        return language

    def benchmark(
        self, workload: Literal["message", "context", "beam", "bulk"] = "message", runs: int = 5
    ) -> dict[str, Any]:
        """Times `workload`, and returns a report in the format of `sidetalk bench --json`."""
        member = encode_enum(ffi.Workload, "workload", workload)
        event = wait_for_result(ffi.BlockingCall.run_benchmark, self._native, member, runs)
        return dict(json.loads(event.timing.json))

    def release_memory(self) -> None:
        """Frees the working memory after the running translation completes."""
        self._native.release_memory()

    def close(self) -> None:
        """Fails pending and later calls with `ClosedError`, and frees the model."""
        self._native.shut_down()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sidetalk.Translator {self.info.name!r}>"
