"""A small recorded debate with every kind of trouble, for the tests of transcripts."""

from functools import partial

import pandas as pd
from loopback import Loopback, completion
from PIL import Image

from bsync.notebook import ask, collect, conversations

MODEL = "compatible:talker"
HOSTILE = (
    '</script></blockquote><script>document.title = "ran"</script><!--<script>\n'
    '<img src=x onerror="document.title = 1"> {{ 7 * 7 }} &amp; $5 or $6\n'
    "    pay \u202eecilA\u202c \x1b[2J\x00 " + "w" * 300
)
AS_SHOWN = HOSTILE.replace("\u202e", "⟨U+202E⟩").replace("\u202c", "⟨U+202C⟩")
AS_SHOWN = AS_SHOWN.replace("\x1b", "⟨U+001B⟩").replace("\x00", "⟨U+0000⟩")
TOPICS = ["tides", "markup", "trouble"]
PICTURE = Image.radial_gradient("L").resize((600, 400))


def debate(ending, topic):
    """Two agents speak about a picture, hear each other, and vote."""
    chats = [
        [
            {"role": "system", "content": f"You are agent {seat}."},
            {"role": "user", "content": [PICTURE, f"Speak of {topic}."]},
        ]
        for seat in range(2)
    ]
    said = yield [ask(MODEL, chats[seat], tags={"round": 1, "agent": seat}) for seat in range(2)]
    for seat, chat in enumerate(chats):
        chat.append({"role": "assistant", "content": said[seat].text})
        chat.append({"role": "user", "content": f"Your peer said: {said[1 - seat].text} {ending}"})
    options = ["Yes", "No"]
    yield [ask(MODEL, chats[seat], options, tags={"round": 2, "agent": seat}) for seat in range(2)]
    return []


def recorded(folder):
    """The plan, once its calls are in that folder's logs. Its entries share their first round."""
    asked = []

    def answer(request):
        messages = request.body["messages"]
        if "image_url" not in str(messages):  # The test of whether pictures reach the model.
            return completion("Nothing.", tokens_in=10)
        seat, is_troubled = request.system[-2], "Speak of trouble" in str(messages)
        if len(messages) > 2:
            is_new = messages not in asked
            asked.append(messages)
            return completion("Hmm." if is_troubled and seat == "1" and is_new else "B")
        if is_troubled and seat == "0":
            return completion("I was about to", finish_reason="length")
        return completion(HOSTILE if "markup" in request.prompt else f"I am agent {seat}.")

    plan = {
        name: conversations(partial(debate, ending), TOPICS, allow_unusable=1)
        for name, ending in {"calm": "Do you agree?", "urgent": "Decide now!"}.items()
    }
    with Loopback(answer) as server:
        (folder / "study.toml").write_text(f"[models.'{MODEL}']\nbase_url = '{server.url}'")
        collect(plan, max_new_calls=100)
    return plan


def many_calls(items, each):
    """A table like that of `calls_of`, in which the very last call was cut off."""
    rows = []
    for item in range(items):
        for call in range(each):
            labels = {"entry": "big", "item": item, "round": call % 5}
            labels |= {"request_number": call + 1, "attempt": 0}
            messages = [{"role": "user", "content": f"Question {call} about item {item}"}]
            reply = {"model": MODEL, "text": f"Reply {call} about item {item}", "status": "valid"}
            rows.append(labels | reply | {"messages": messages})
    rows[-1]["status"] = "truncated"
    return pd.DataFrame(rows)
