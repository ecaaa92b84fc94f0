"""Reads one whole field with the CTC network."""

from inkdigit.reading.evidence import NOT_A_DIGIT

LABELS = (*"0123456789.,-/:", NOT_A_DIGIT)
