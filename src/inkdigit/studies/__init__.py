"""Each paper as a grid of recipes, with its tables and figures beside the published values."""
