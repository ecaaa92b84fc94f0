"""Reading many files: listing them, spreading them over workers, and resuming a batch that was stopped."""

from inkdigit.reading.batches.batch import Batch, read_sources
from inkdigit.reading.batches.parts import Sources

__all__ = ["Batch", "Sources", "read_sources"]
