"""The steps of an installation, for `nova-green setup`: which are done, and what each one changes."""
