"""Enclosures, images and outputs (section 5), as integers over fixed denominators."""
