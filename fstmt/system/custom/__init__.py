"""What users add to a system: grammars, glossaries, memories and prefixes."""
