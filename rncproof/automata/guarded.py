from rncproof.automata.guards import *  # noqa: F403
