"""What every layer uses: compiled kernels, ragged arrays, vocabularies, files and errors."""
