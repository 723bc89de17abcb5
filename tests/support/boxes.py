"""An independent reading of the boxes task's sentences, and a model that answers from it."""

import json
import re
from random import Random

from support.loopback import is_follow_up


def interpret(sentences):
    """Each box's objects after each sentence. It shares no code with the package."""
    boxes = [set(re.findall(r"the (\w+)", part)) for part in sentences[0].split("Box ")[1:]]
    yield [set(box) for box in boxes]
    for sentence in sentences[1:]:
        named = [boxes[int(number)] for number in re.findall(r"Box (\d+)", sentence)]
        objects = set(re.findall(r"the (\w+)", sentence))
        if objects == {"contents"}:
            objects = set(named[0])
        assert objects
        if sentence.startswith(("Remove", "Move")):
            assert objects <= named[0]
            named[0] -= objects
        if sentence.startswith(("Put", "Move")):
            assert not any(objects & box for box in boxes)
            named[-1] |= objects
        yield [set(box) for box in boxes]


def always_right(body, seed):
    """It varies the order, the articles, the capitals and the layout."""
    system, user = (message["content"] for message in body["messages"][:2])
    *_, state = interpret(system.rpartition("to work on:\n")[2].splitlines())
    random = Random(f"{system} {user} {seed}")

    def phrase(objects):
        article, joint = random.choice(["", "the ", "a "]), random.choice([", ", " and ", ", and "])
        names = [article + name for name in random.sample(sorted(objects), len(objects))]
        text = joint.join(names) or random.choice(["nothing", "empty", "none"])
        return random.choice([str.title, str.upper, str.capitalize, str])(text)

    if asked := re.match(r"What does Box (\d+)", user):
        lines = [phrase(state[int(asked[1])]) + random.choice(["", "."])]
    else:
        layout = random.choice(["Box {}: {}", "- **box {}:** {}.", "BOX {} contains {}"])
        layout = "Box {}: {}" if is_follow_up(body) else layout
        lines = [layout.format(number, phrase(objects)) for number, objects in enumerate(state)]
        random.shuffle(lines)
    if "response_format" in body:
        reasoning = {"reasoning": "Box 0 holds a decoy."} if "Reasoning:" in user else {}
        return json.dumps({**reasoning, "answer": lines})
    return "Reasoning: Box 0 holds a decoy.\nAnswer:\n" * ("Reasoning:" in user) + "\n".join(lines)
