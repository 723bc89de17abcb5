"""An independent reading of the boxes task's sentences, a model that answers from it, and data."""

import json
import re
from random import Random

from helpers import write

from propara_eval.tasks.boxes.generator import Settings
from support.loopback import is_follow_up

BOX = r"(?:Box|Crate) (\d+)"


def parse(sentence):
    """Its verb, the objects that it names, and its boxes with the source first."""
    numbers = list(map(int, re.findall(BOX, sentence)))
    objects = set(re.findall(r"\bthe (\w+)", sentence)) - {"contents"}
    verb = re.search(r"Put|Remove|Move|Swap|unloads|loads|receives|trade", sentence)[0]
    if verb == "receives":
        return "Move", objects, numbers[::-1]
    return {"loads": "Put", "unloads": "Remove", "trade": "Swap"}.get(verb, verb), objects, numbers


def interpret(sentences):
    """Each box's objects after each sentence. It shares no code with the package."""
    boxes = [set(re.findall(r"the (\w+)", part)) for part in re.split(BOX, sentences[0])[2::2]]
    yield [set(box) for box in boxes]
    for verb, objects, numbers in map(parse, sentences[1:]):
        first, last = numbers[0], numbers[-1]
        if verb == "Swap":
            boxes[first], boxes[last] = boxes[last], boxes[first]
        objects = objects or set(boxes[first])
        if verb in ("Remove", "Move"):
            assert set() < objects <= boxes[first]
            boxes[first] -= objects
        if verb in ("Put", "Move"):
            assert not any(objects & box for box in boxes)
            boxes[last] |= objects
        yield [set(box) for box in boxes]


def depth_of(sentences, states, step, box):
    """Each of the box's objects is followed back to the sentence that last names it."""
    carriers = set()
    for name in states[step][box]:
        for index in range(step, 0, -1):
            if name in parse(sentences[index])[1]:
                break
            places = [[name in each for each in state] for state in states[index - 1 : index + 1]]
            if places[0] != places[1]:
                carriers.add(index)
    return len(carriers)


def by_last_mention(sentences, *, removal_is_final=False):
    """Tracks from the sentences that name objects, with no regard to the others."""
    (start,), gone = interpret(sentences[:1]), set()
    places = {name: number for number, box in enumerate(start) for name in box}
    states = [dict(places)]
    for verb, objects, numbers in map(parse, sentences[1:]):
        if verb == "Remove" and removal_is_final:
            gone |= objects
        places |= dict.fromkeys(objects, None if verb == "Remove" else numbers[-1])
        states.append(places | dict.fromkeys(gone))
    return tuple(
        tuple(tuple(sorted(name for name in state if state[name] == box)) for state in states)
        for box in range(len(start))
    )


def random_settings(random, documents=4):
    return Settings(
        seed=random.randrange(10**6),
        documents=documents,
        operations=random.choice([1, 3, 12, 30]),
        boxes=random.choice([2, 3, 7, 12]),
        move_contents=random.random() < 0.5,
        unnamed=random.choice([0, 0.3, 0.8, 1]),
        put_back=random.choice([0, 0.5, 1]),
        nouns=random.choice([1, 2]),
        wording=random.choice([1, 2]),
    )


def phrase(objects, zero_shot=False):
    listed = " and ".join(f"the {name}" for name in objects)
    if zero_shot:
        return listed or "nothing"
    return f"contains {listed}" if objects else "is empty"


def authors_lines(gold, zero_shot=False):
    """In the layout of the authors' gold, with a few more keys for the tests."""
    for number, grid in enumerate(gold.grids):
        for step in range(grid.document.steps):
            story = " ".join(grid.document.sentences[: step + 1])
            for box, track in zip(grid.document.entities, grid.tracks, strict=True):
                opening = f"{story} {box} contains" if zero_shot else f"{story} {box}"
                yield {
                    "sentence": f"{opening} {phrase(track[step], zero_shot)}.",
                    "sentence_masked": f"{opening} <extra_id_0> .",
                    "masked_content": f"<extra_id_0> {phrase(track[step], zero_shot)}",
                    "sample_id": number,
                    "numops": sum(track[i] != track[i + 1] for i in range(step)),
                    "is_changed": track[step] != track[0],
                    "step": step,
                }


def subsample(lines, random):
    """All the boxes at about a third of the steps, which come in any order."""
    by_state = {}
    for line in lines:
        by_state.setdefault((line["sample_id"], line["step"]), []).append(line)
    states = random.sample(list(by_state.values()), 1 + len(by_state) // 3)
    return [line for state in states for line in state]


def write_lines(path, lines):
    return write(path, "".join(json.dumps(line) + "\n" for line in lines))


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

    if asked := re.match(f"What does {BOX}", user):
        lines = [phrase(state[int(asked[1])]) + random.choice(["", "."])]
    else:
        layout = random.choice(["Box {}: {}", "- **box {}:** {}.", "BOX {} contains {}"])
        layout = "Box {}: {}" if is_follow_up(body) else layout
        layout = re.sub("(?i)box", "Crate", layout) if "Crate" in user else layout
        lines = [layout.format(number, phrase(objects)) for number, objects in enumerate(state)]
        random.shuffle(lines)
    if "response_format" in body:
        reasoning = {"reasoning": "Box 0 holds a decoy."} if "Reasoning:" in user else {}
        return json.dumps({**reasoning, "answer": lines})
    return "Reasoning: Box 0 holds a decoy.\nAnswer:\n" * ("Reasoning:" in user) + "\n".join(lines)
