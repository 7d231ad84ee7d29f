"""A trained system, and what can be done with one."""
