from rncproof.automata.monoid import *  # noqa: F403
