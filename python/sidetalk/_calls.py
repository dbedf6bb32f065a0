"""Calls into the generated bindings. ctypes releases the GIL during each."""

from collections.abc import Callable, Iterator
from typing import Any

from . import _errors
from ._buffers import install_buffer_handling
from ._ffi import sidetalk as ffi

install_buffer_handling()

# Python runs signal handlers only between native calls, so this bounds the latency of Ctrl-C.
SIGNAL_POLL_INTERVAL_MS = 50

ERROR_TYPES: dict[type, type[_errors.SidetalkError]] = {
    ffi.SidetalkError.UnreadableModel: _errors.UnreadableModelError,
    ffi.SidetalkError.InvalidModel: _errors.InvalidModelError,
    ffi.SidetalkError.UnsupportedLanguage: _errors.UnsupportedLanguageError,
    ffi.SidetalkError.InvalidArgument: _errors.InvalidArgumentError,
    ffi.SidetalkError.InvalidSnapshot: _errors.InvalidSnapshotError,
    ffi.SidetalkError.TimedOut: _errors.TimedOutError,
    ffi.SidetalkError.Superseded: _errors.SupersededError,
    ffi.SidetalkError.Closed: _errors.ClosedError,
    ffi.SidetalkError.GpuFailed: _errors.GpuError,
}


def call_native(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls `function`, and converts its errors to the public exceptions."""
    try:
        return function(*arguments)
    except (ffi.SidetalkError, ffi.InternalError) as error:
        raise ERROR_TYPES.get(type(error), _errors.SidetalkError)(str(error)) from None
    except UnicodeEncodeError:
        raise _errors.InvalidArgumentError("an argument contains an unpaired surrogate") from None


def iterate_events(submit: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """Starts a `BlockingCall`, and yields its events. Leaving the loop early cancels the call."""
    call = call_native(submit, *arguments)
    try:
        while True:
            event = call_native(call.wait_for_event, SIGNAL_POLL_INTERVAL_MS)
            if event is not None:
                yield event
                if not event.is_partial():
                    return
    except BaseException:
        call.cancel()
        raise


def wait_for_result(submit: Callable[..., Any], *arguments: object) -> Any:
    """Returns the only event of a call that is not a stream."""
    (event,) = iterate_events(submit, *arguments)
    return event
