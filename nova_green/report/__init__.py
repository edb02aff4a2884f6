"""Reports for a manager, as single HTML pages. They need only the standard library."""
