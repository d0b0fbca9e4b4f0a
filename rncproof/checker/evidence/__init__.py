"""Each kind of evidence: how it is read (section 4), and its rules (section 6)."""
