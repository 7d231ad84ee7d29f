"""Translating subtitles, and making them from speech with times."""
