"""How long work reports how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # activity, done, total
