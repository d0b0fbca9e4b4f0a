from rncproof.network.dynamics import *  # noqa: F403
