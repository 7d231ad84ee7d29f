"""Translating what a recogniser writes."""
