"""Why a class or a pair does not become a problem."""


class RejectedError(Exception):
    def __init__(self, step: str, reason: str, is_final: bool = True) -> None:
        super().__init__(step, reason)
        self.step, self.reason, self.is_final = step, reason, is_final
        self.details: str | None = None
