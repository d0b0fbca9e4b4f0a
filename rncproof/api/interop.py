from rncproof.api.specifications import to_aalpy, to_automata_lib  # noqa: F401
