"""The rule `binding`: a valid certificate answers the question that is asked (section 7)."""
