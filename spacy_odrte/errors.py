"""The one error type for mistakes that a user can fix."""


class UserError(ValueError):
    """Bad data or settings. The message names the place and the fix; commands print only that."""
