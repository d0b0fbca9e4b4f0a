"""Reading files, which is the rule `shape`. Each part is validated as it is read."""
