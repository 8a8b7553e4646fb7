"""Watching the official clients of OpenAI and Anthropic."""
