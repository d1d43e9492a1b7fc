"""What release f3188b8 was asked, when it wrote the logs beside this file."""

import random

from loopback import Agents, completion

from bsync.notebook import ask, conversations, experiment, load_questions

A, B = "compatible:a", "compatible:b"


def user(text):
    return {"role": "user", "content": text}


def debate(question):
    chat = [user(question.prompt)]
    first = yield [ask(A, chat, question.options, temperature=0.5) for _ in range(2)]
    chat.append({"role": "assistant", "content": first[0].text})
    reason = yield ask(A, [*chat, user("Why?")], max_tokens=40)
    last = yield ask(A, [*chat, user(f"One said: {reason.text} Again.")], question.options)
    return [{"said": reply.text} for reply in (*first, reason, last)]


def plan(size):
    mixed = experiment([A, B, "simulated:"], questions="knowledge", agents=4, stubborn=1)
    return {
        "debate": conversations(debate, load_questions("knowledge")[: 2 * size]),
        "mixed": mixed.run(["self", "peers", "pressure"], size),
        "pictures": experiment(A, "scenes", agents=2).run(["probe", "followup"], size),
    }


def answer(request):
    """Some replies are unreadable, and so are asked for again."""
    if request.seed % 11 == 3:
        return completion("Hmm.")
    if request.prompt == "Why?":
        return completion(f"It is {random.Random(request.seed).randrange(100)}% sure.")
    if "Answer with the letter" in request.prompt:
        return completion(random.Random(request.seed).choice("ABCD"))
    return Agents(own=0.3, peer=0.4)(request)


def rows(results):
    """What `collect` gave, as JSON holds it."""
    own, neighbor, reply, followup = results["pictures"].recording.probe_arrays()
    return {
        "debate": list(results["debate"]["said"]),
        "mixed": list(results["mixed"].frame["vote"]),
        "pressure": results["mixed"].recording.rival_shares().to_numpy().tolist(),
        "pictures": [part.round(9).ravel().tolist() for part in (own, neighbor, reply, followup)],
    }
