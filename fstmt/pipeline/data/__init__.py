"""From users' files to a corpus of ids."""
