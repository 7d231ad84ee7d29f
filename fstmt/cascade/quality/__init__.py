"""Telling a reviewer which translations to distrust: flags, and a fitted score."""
