"""The second stage of reading a page: setting its writing into numbers, lines and tables."""
