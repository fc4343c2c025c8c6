"""One correction of a result, as plain data."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from thermoskl.core.errors import ParameterError
from thermoskl.workflow.areas import Area

MAX_TEXT = 10_000  # characters
SENTENCES = {
    "drop": "Dropped {}",
    "restore": "Brought back {}",
    "add": "Drew {}",
    "redraw": "Redrew {}",
    "confirm": "Confirmed {}",
    "set_kind": "Set the kind of {} to {kind}",
    "set_type": "Set the type of {} to {type}",
    "annotate": "Annotated {}",
    "tap": "Added {taps}",
    "remove_tap": "Removed {taps}",
    "align_photo": "Aligned {name}",
    "set_details": "Wrote the {fields}",
}


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(frozen=True)
class Edit:
    """One correction by a person. ``str(edit)`` says it in a sentence.

    ``action`` is the method that made it, and ``numbers`` are the findings or panes that it
    changed. ``values`` hold its outcome, such as the very pixels, so that a signed map does not
    change with a later version of the methods. ``time`` is in ISO 8601.
    """

    action: str
    numbers: tuple[int, ...] = ()
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    time: str = field(default_factory=_now)

    @cached_property
    def areas(self) -> list[Area]:
        """The pixels that it gives each of its findings."""
        return [Area.from_runs(runs) for runs in self.values["areas"]]

    @cached_property
    def json(self) -> str:
        names = "action", "numbers", "time", "values"
        return json.dumps({name: getattr(self, name) for name in names})

    def __str__(self) -> str:
        values, numbers = self.values, f"no. {', '.join(map(str, self.numbers))}"
        if values.get("recording"):
            numbers += f" in {values['recording']}"
        if values.get("confirmed") is False:
            return f"Withdrew the confirmation of {numbers}."
        if values.get("type") == -1:
            return f"Left {numbers} without a type."
        sentence = SENTENCES[self.action].format(numbers, fields=", ".join(values), **values)
        if "taps" in values and self.numbers:
            sentence += f", which changed {numbers}"
        return f"{sentence}."


def check_texts(**texts: Any) -> dict[str, str]:
    """Return the user's words, without those that are None."""
    for name, text in texts.items():
        if text is not None and not (isinstance(text, str) and len(text) <= MAX_TEXT):
            message = f"${name} must be text of at most {MAX_TEXT:,} characters."
            raise ParameterError(message, **{name: ...})
    return {name: text.strip() for name, text in texts.items() if text is not None}
