"""Deciding what goes into a prompt. Plain Python: no Django, clock or network."""
