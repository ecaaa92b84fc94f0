"""How long work reports how far it has come, and what it has decided on the way."""

import logging
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # activity, done, total


def notify(message: str) -> None:
    """Tell the user something, on standard error unless the program has set up logging."""
    logging.getLogger("inkdigit").warning("inkdigit: %s", message)
