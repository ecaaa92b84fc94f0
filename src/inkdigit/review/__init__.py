"""The local page for checking results, drawing templates and trying the reader."""
