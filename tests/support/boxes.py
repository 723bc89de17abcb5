"""An independent reading of the boxes task's sentences."""

import re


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
