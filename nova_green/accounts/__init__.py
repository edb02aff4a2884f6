"""The energy accounts: what was used, what stock Nova would have used, and what the difference is worth."""
