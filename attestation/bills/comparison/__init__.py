"""Plain Python: set bills against logs, and say why they differ."""
