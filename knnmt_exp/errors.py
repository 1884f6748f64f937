"""The one exception that users are meant to see."""


class UserError(Exception):
    """A mistake that the user can mend. The message gives the cause and the mend."""
