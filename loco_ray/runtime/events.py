"""The mailbox of a training job. It imports little, so that its actor starts quickly."""

from typing import Any

from loco_ray.errors import InputError


class TrainingEvents:
    """From the workers to the driver, and from one attempt's workers to the next's."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._refusal: InputError | None = None

    def put(self, message: Any) -> None:
        self._messages.append(message)

    def take(self) -> list[Any]:
        messages, self._messages = self._messages, []
        return messages

    def refusal(self, error: InputError | None = None) -> InputError | None:
        self._refusal = self._refusal or error
        return self._refusal
