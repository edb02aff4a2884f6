"""How a site follows its sun and its grid, and how it is cooled."""
