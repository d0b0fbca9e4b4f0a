from rncproof.automata.tables import *  # noqa: F403
