"""Why the figures moved. Plain Python: no Django, no clock."""
