"""The thermal model of a machine room: its log, its fit and its file."""
