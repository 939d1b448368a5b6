"""What can go wrong between Python and R."""

from doaiq_stats._core.errors import DoaiqError


class RError(DoaiqError):
    """R signalled an error, or crashed. The next call works as usual."""


class RTimeoutError(RError, TimeoutError):
    """R was stopped because a call ran past its time limit."""


class RUnavailableError(RError):
    """R, rpy2 or an R package is missing. The message is one line, with the fix."""


class MissingPackageError(RUnavailableError):
    """R lacks the package that is this error's only argument."""

    @property
    def package(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return (
            f"The R package {self.package} is not installed. "
            f'In R, run: install.packages("{self.package}")'
        )
