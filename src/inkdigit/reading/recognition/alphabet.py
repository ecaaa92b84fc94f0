"""The symbols that the recogniser writes. Some are part of a value, and the others describe how it was written."""

DIGITS = "0123456789"
FRACTIONS = "½¼¾"
MARKS = ".,-/:'"
NOT_A_DIGIT = "?"  # a run of letters or other signs
CANCELLED = "#"  # a value or a digit that is struck out
RAISED = "^"  # the digits after it are small and high: cents or an exponent
OPERATOR = "*"  # a sign that stands between two numbers, such as times, plus or equals
SPACE = " "  # a clear gap between two numbers
BRACKETS = "()"

LABELS = (*DIGITS, *".,-/:", NOT_A_DIGIT, "'", *FRACTIONS, CANCELLED, RAISED, OPERATOR, SPACE, *BRACKETS)
