"""The exceptions. They never contain message text."""


class SidetalkError(Exception):
    """The base class. It is raised directly for a bug in sidetalk or an OS error."""


class UnreadableModelError(SidetalkError, OSError):
    """The model file is missing or cannot be read."""


class InvalidModelError(SidetalkError):
    """The file is not a model, is corrupt, or was modified while it was open."""


class UnsupportedLanguageError(SidetalkError, ValueError):
    """The model does not support a requested language."""


class InvalidArgumentError(SidetalkError, ValueError):
    """An argument is malformed or exceeds a limit."""


class InvalidSnapshotError(SidetalkError, ValueError):
    """A snapshot is corrupt or from a later release."""


class TimedOutError(SidetalkError, TimeoutError):
    """The translation exceeded `time_limit_ms`."""


class SupersededError(SidetalkError):
    """Another thread edited or deleted the message before the call completed."""


class ClosedError(SidetalkError):
    """The translator or the conversation is closed."""


class GpuError(SidetalkError):
    """The requested GPU is missing or has failed."""
