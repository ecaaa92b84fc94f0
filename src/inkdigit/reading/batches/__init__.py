"""Reading many files: listing them, spreading them over workers, and resuming a batch that was stopped."""

from inkdigit.reading.batches.batch import Batch, read_sources

__all__ = ["Batch", "read_sources"]
