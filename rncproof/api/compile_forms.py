import sys

from rncproof.api import compile

sys.modules[__name__] = compile
