"""The two ways in which a certificate gets no verdict."""


class CheckError(Exception):
    """`rule` names what failed; the message gives the place and the numbers."""

    exit_code: int

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule, self.message = rule, message

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


class Rejected(CheckError):
    """The certificate breaks a rule."""

    exit_code = 4


class Unreadable(CheckError):
    """The input is no certificate (`unreadable`) or is too large to check (`limit`)."""

    exit_code = 2
