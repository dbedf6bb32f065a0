"""Replaces the generated buffer handling, which is a quarter of a call's overhead.

The generated code writes each field to native memory separately, inside a context manager. This
serializes a whole argument in Python first. The wire format remains the generator's.
"""

import ctypes
import struct
from typing import Any

from ._ffi import sidetalk as ffi


class BufferBuilder(ffi._UniffiRustBufferBuilder):  # type: ignore[misc]
    def __init__(self) -> None:
        self.content = bytearray()
        self.write = self.content.extend

    def _pack_into(self, size: int, layout: str, value: object) -> None:
        self.content += struct.pack(layout, value)


def lower_value(converter: Any, value: object) -> Any:
    builder = BufferBuilder()
    converter.write(value, builder)
    content = bytes(builder.content)
    buffer = ffi._UniffiRustBuffer.alloc(len(content))
    ctypes.memmove(buffer.data, content, len(content))
    return buffer


def lift_value(converter: Any, buffer: Any) -> Any:
    content = buffer.data[: buffer.len]
    buffer.free()
    return converter.read(ffi._UniffiRustBufferStream(content, len(content)))


def install_buffer_handling() -> None:
    ffi._UniffiConverterRustBuffer.lower = classmethod(lower_value)
    ffi._UniffiConverterRustBuffer.lift = classmethod(lift_value)
    # A zeroed status means success. The generated default builds a nested structure for it.
    ffi._UniffiRustCallStatus.default = ffi._UniffiRustCallStatus
