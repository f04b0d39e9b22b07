"""The exceptions and the warning that an application can meet."""


class PromptcError(Exception):
    """The base of every error that promptc raises."""


class LoadError(PromptcError):
    """A build, an artifact or a saved conversation is missing, damaged or too new."""


class InputError(PromptcError):
    """An input is missing, unknown or of the wrong type."""


class RenderError(PromptcError):
    """The inputs are well formed, but no valid and repeatable request comes of them."""


class CacheWarning(UserWarning):
    """A request works, but will probably miss the cache."""
