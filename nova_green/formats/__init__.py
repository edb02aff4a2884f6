"""Reading, validating and writing the files that users give us."""
