"""A chat in one internal form, and one module for each format that it arrives in.

Nothing outside this package knows a provider's keys. A new format is a module here and a line in `reading`.
"""
