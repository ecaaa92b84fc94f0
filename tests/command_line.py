"""Runs the command in the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pytest

from inkdigit.cli import main


def inkdigit(*arguments):
    """Return the exit code, the output and the messages."""
    with (
        mock.patch.object(sys, "argv", ["inkdigit", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as messages,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return ended.value.code, output.getvalue(), messages.getvalue()
