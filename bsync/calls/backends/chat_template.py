"""Turns a chat into the text that a local model reads, by the model's own template."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import TemplateError

from bsync.calls.backends.chats import parts_of
from bsync.errors import BsyncError
from bsync.experiment.asks import Turns

# Some chat templates state the date, and a log must be recorded again with the same prompts.
TODAY = datetime(2026, 1, 1)
CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
OPEN_THINKING = re.compile(r"<((?:\w+:)?think(?:ing)?|thought|reasoning)>\s*\Z")


def _part(words: str | None) -> dict[str, str]:
    return {"type": "image"} if words is None else {"type": "text", "text": words}


class ChatTemplate:
    """The template in the tokenizer of the model `name`, with its date fixed and thinking off."""

    def __init__(self, name: str, tokenizer: Any, sees: bool) -> None:
        if not tokenizer.chat_template:
            raise BsyncError(f"{name} has no chat template. Use an instruction-tuned model.")
        template = tokenizer.get_chat_template()
        tokenizer.chat_template = CLOCK.sub(lambda now: repr(TODAY.strftime(now[2])), template)
        self.name, self.tokenizer, self.sees = name, tokenizer, sees
        self._takes_parts = cache(self._try_roles)

    def render(self, turns: Turns, has_pictures: bool) -> str:
        """The text up to the model's turn, or an error if the template cannot hold the chat."""
        try:
            in_parts = self._takes_parts(tuple(role for role, _ in turns))
            text = self._apply(turns, in_parts, has_pictures)
        except TemplateError as error:
            raise BsyncError(
                f"The chat template of {self.name} refuses this chat: {error}. If it takes no "
                f'system turn there, set system_role = false under [models."local:{self.name}"] '
                "in study.toml."
            ) from None
        thinking = OPEN_THINKING.search(text)
        if thinking:  # This template has no switch for it.
            text += f"\n</{thinking[1]}>\n\n"
        return text

    def _apply(
        self, turns: Iterable[tuple[str, str]], in_parts: bool, has_pictures: bool = False
    ) -> str:
        chat = []
        for role, text in turns:
            content: Any = text
            if has_pictures:
                content = list(map(_part, parts_of(text)))
            elif in_parts:
                content = [_part(text)]
            chat.append({"role": role, "content": content})
        return self.tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )

    def _try_roles(self, roles: tuple[str, ...]) -> bool:
        """Whether each content must be a list of parts.

        Templates drop in silence a role that they lack, and some a content that is no list.
        """
        in_parts = self.sees or "Hello" not in self._apply([("user", "Hello")], in_parts=False)
        marked = [(role, f"(number {place})") for place, role in enumerate(roles, 1)]
        text = self._apply(marked, in_parts)
        for role, mark in marked:
            if mark not in text:
                raise TemplateError(f"it drops the {role} turn {mark}")
        return in_parts
