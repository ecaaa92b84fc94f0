"""Forms: templates, aligning a page to one, and sums across its fields."""
