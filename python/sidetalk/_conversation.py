"""The state of one chat."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, Unpack, overload

from ._calls import call_native, iterate_events, wait_for_result
from ._conversion import (
    decode_row,
    decode_translation,
    encode_enum,
    encode_message,
    encode_options,
    list_strings,
)
from ._ffi import sidetalk as ffi
from ._types import Message, Options, Register, StringList, Translation, Update


class Conversation:
    """The state of one chat, with bounded size. Create it with `Translator.conversation`.

    All methods are thread-safe.
    """

    def __init__(self, native: Any) -> None:
        self._native = native

    @overload
    def translate(
        self, message: Message, target_language: str, **options: Unpack[Options]
    ) -> Translation: ...

    @overload
    def translate(
        self, message: Message, target_language: StringList, **options: Unpack[Options]
    ) -> dict[str, Translation]: ...

    def translate(
        self, message: Message, target_language: str | StringList, **options: Unpack[Options]
    ) -> Translation | dict[str, Translation]:
        """Translates `message` with its context, and stores it. A known id is an edit.

        For a list of target languages, the result maps each to its translation.
        """
        targets = list_strings(target_language)
        arguments = encode_message(message), targets, encode_options(options)
        event = wait_for_result(ffi.BlockingCall.submit_to_languages, self._native, *arguments)
        is_single_target = isinstance(target_language, str)
        return decode_row(event.translations, message.text, targets, is_single_target)

    def stream(
        self, message: Message, target_language: str, **options: Unpack[Options]
    ) -> Iterator[Update]:
        """Like `translate`, with partial results. Leaving the loop early cancels the call.

        A slow consumer skips updates, except the last.
        """
        for event in self._submit_request("stream", message, target_language, options):
            if event.is_partial():
                yield Update(event.settled, event.tentative)
            else:
                translation = decode_translation(event.translations[0], message.text)
                yield Update(translation.text, "", translation)

    def preview(
        self, message: Message, target_language: str, **options: Unpack[Options]
    ) -> Translation:
        """Translates a message that is being typed, without storing it."""
        (event,) = self._submit_request("preview", message, target_language, options)
        return decode_translation(event.translations[0], message.text)

    def restore(
        self, message: Message, target_language: str, translation: str, warnings: StringList = ()
    ) -> str | None:
        """Stores `message` with an existing `translation`, and returns the message's language."""
        members = [encode_enum(ffi.Warning, "warnings", name) for name in list_strings(warnings)]
        arguments = encode_message(message), target_language, translation, members
        language: str | None = call_native(self._native.restore_message, *arguments)
        return language

    def delete(self, message_id: str) -> int:
        """Removes a message and all state derived from it. Returns the number of removed turns."""
        return int(call_native(self._native.delete_message, message_id))

    def forget(self, speaker: str) -> int:
        """Like `delete`, for all messages of `speaker`."""
        return int(call_native(self._native.remove_speaker, speaker))

    def set_glossary(self, target_language: str, terms: Mapping[str, str]) -> None:
        """Sets the source terms and their translations for later messages."""
        call_native(self._native.set_glossary, target_language, dict(terms))

    def set_languages(self, languages: StringList) -> None:
        """Sets the languages that detection prefers."""
        call_native(self._native.set_languages, list_strings(languages))

    def get_speaker_language(self, speaker: str) -> str | None:
        """Returns the language that `speaker` used most recently."""
        language: str | None = call_native(self._native.get_speaker_language, speaker)
        return language

    def get_speaker_register(self, speaker: str) -> Register | None:
        """Returns the register that `speaker` used most recently."""
        member = call_native(self._native.get_speaker_register, speaker)
        return None if member is None else member.name.lower()

    def snapshot(self) -> str:
        """Serializes the state for `Translator.resume`. The result contains message text."""
        return str(call_native(self._native.create_snapshot))

    def close(self) -> None:
        """Fails pending and later calls with `ClosedError`, and frees the state."""
        self._native.shut_down()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _submit_request(
        self, mode: str, message: Message, target_language: str, options: Options
    ) -> Iterator[Any]:
        return iterate_events(
            ffi.BlockingCall.submit_request,
            self._native,
            ffi.RequestMode[mode.upper()],
            encode_message(message),
            target_language,
            encode_options(options),
        )
