from rncproof.api.specifications import Analysis, analyse  # noqa: F401
