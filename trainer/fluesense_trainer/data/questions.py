"""What the reader cannot know, and the user can answer with one key."""

from collections.abc import Sequence

from fluesense.errors import InputError
from fluesense.messages import Message


class OpenQuestion(InputError):
    """Reading again with the recipe's `key` at one of the `choices` settles it."""

    def __init__(self, message: Message, key: str, choices: Sequence[tuple[object, Message]]) -> None:
        super().__init__(message, key, choices)
        self.key, self.choices = (key,), list(choices)

    def __str__(self) -> str:
        return str(self.message)
