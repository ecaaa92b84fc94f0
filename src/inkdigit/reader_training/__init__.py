"""Trains the reader's two networks on generated pictures, and tunes the recogniser on a user's own."""
