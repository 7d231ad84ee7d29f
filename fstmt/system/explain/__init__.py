"""Why a sentence was translated as it was."""
