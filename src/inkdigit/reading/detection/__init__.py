"""The first stage of reading a page: finding its writing, and which way up it is."""
