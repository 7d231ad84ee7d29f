"""The source stage that offers alternatives to words which the model cannot translate."""
