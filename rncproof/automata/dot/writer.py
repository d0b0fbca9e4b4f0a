from rncproof.automata.files import *  # noqa: F403
