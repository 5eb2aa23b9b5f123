"""How the package tells users of a problem: one error type, and one logger for notices."""

import logging

logger = logging.getLogger("spacy_odrte")


class UserError(ValueError):
    """Bad data or settings. The message names the place and the fix; commands print only that."""
