"""A whole `inkdigit read` job: listing its files, spreading them over workers, and going on where it stopped."""
