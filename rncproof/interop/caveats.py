"""Moved to `options`."""

from rncproof.interop.options import guessed_letters_note, letters_were_guessed

__all__ = ["guessed_letters_note", "letters_were_guessed"]
