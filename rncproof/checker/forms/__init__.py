"""The arithmetic of carried steps (section 10), in Python's integers."""
