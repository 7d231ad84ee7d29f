"""Translation models, compiled into units for the decoder."""
