"""The last stages of reading: recognising the symbols of one field, and judging the reading."""
