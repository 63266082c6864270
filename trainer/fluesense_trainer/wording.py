"""Pieces that many of the trainer's messages share."""

from collections.abc import Callable

from fluesense.messages import Message, Template, _, in_context

LEVELS = {
    "low": Template("low", key="level.low")(),
    "middle": Template("middle", key="level.middle")(),
    "high": Template("high", key="level.high")(),
}
SIGNS = {
    "positive": Template("positive", key="sign.positive")(),
    "negative": Template("negative", key="sign.negative")(),
}
FROM_TO = Template("{first} to {last}", key="from_to")


def minute(time: object) -> str:
    """An ISO time or a datetime64, to the minute."""
    return str(time)[:16].replace("T", " ")


def span(first: object, last: object) -> str:
    return FROM_TO(first=minute(first), last=minute(last))


def for_templates(show: Callable[[Message], str]) -> dict[str, Callable[..., str]]:
    """The functions that mark a message, as a Jinja template calls them."""

    def shown(make: Callable[..., Message]) -> Callable[..., str]:
        return lambda *words, **values: show(make(*words, **values))

    return {make.__name__: shown(make) for make in (_, in_context)}
