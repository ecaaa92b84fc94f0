"""The errors that users can cause. Each message is one line: what was wrong, and what to do."""


class InkdigitError(Exception):
    """Bad input, such as a damaged file. The command prints the message and exits with 1."""


class UsageError(InkdigitError, ValueError):
    """A wrong name, option or combination of them. The command exits with 2."""
