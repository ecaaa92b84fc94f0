"""Draws the fields and pages that train the reader.

Everything is vector ink until the last moment: glyphs are pen paths or outlines (`strokes`), a `hand` lays them out,
and `ink` and `paper` turn them into a photograph.
"""
