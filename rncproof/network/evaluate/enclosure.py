from rncproof.network.runs import *  # noqa: F403
