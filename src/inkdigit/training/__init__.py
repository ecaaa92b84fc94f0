"""Turns recipes and data into model files: the one loop, its engines, checkpoints and export."""
