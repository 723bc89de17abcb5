"""The nouns and sentences of generated scenarios. There are two of each, which share none."""

from typing import NamedTuple

_FIRST_NOUNS = """
acorn anchor apron badge balloon banjo basket bead blanket bolt bracelet broom brush bucket button
cable candle carrot chalk cherry chisel cloak comb compass cork crayon cushion diary doll drum
easel envelope eraser feather flag flute fork funnel glove goblet hammer handle helmet hinge hook
jacket jar jug kettle kite ladder ladle lantern lemon lens magnet marble mask medal mitten mug nail
napkin necklace needle onion paddle peach pebble pencil pepper pillow puppet quilt radish rake
ribbon rope ruler saddle sandal saucer scarf shovel sieve slipper sock spanner sponge spoon stamp
teapot thimble towel trumpet turnip vase wallet whistle zipper
"""
_SECOND_NOUNS = """
almond apricot arrow axe bagel bandage barrel battery beetle belt biscuit blender bonnet bookmark
buckle bugle cabbage cactus calendar canteen cello chestnut clamp clarinet coconut collar cookie
crown cucumber cymbal dagger domino dumpling earring fiddle flask fossil garlic ginger grape grater
hairpin hammock harp hatchet hazelnut horseshoe hose kiwi leek lime locket mallet mango melon
mop muffin mushroom nutmeg oar olive padlock pancake parsnip peanut pear pickle pineapple plum
postcard potato pretzel pulley pumpkin racket raisin razor robe satchel sausage screw skillet
sled snorkel spatula stapler stool sweater tassel thermos tomato torch tray tripod trophy trowel
violin waffle walnut wrench
"""
NOUN_LISTS = (_FIRST_NOUNS.split(), _SECOND_NOUNS.split())


class Wording(NamedTuple):
    """Templates, without their full stops."""

    box: str
    # The clauses of the description.
    filled: str
    empty: str
    # The operations that name their objects.
    put: str
    remove: str
    move: str
    # Those that name none.
    move_contents: str
    swap: str


WORDINGS = (
    Wording(
        box="Box {}",
        filled="{box} contains {objects}",
        empty="{box} is empty",
        put="Put {objects} into {target}",
        remove="Remove {objects} from {source}",
        move="Move {objects} from {source} to {target}",
        move_contents="Move the contents of {source} to {target}",
        swap="Swap the contents of {first} and {second}",
    ),
    Wording(
        box="Crate {}",
        filled="{box} holds {objects}",
        empty="{box} holds nothing",
        put="Someone loads {target} with {objects}",
        remove="Someone unloads {objects} from {source}",
        move="{target} receives {objects} from {source}",
        move_contents="{target} receives everything in {source}",
        swap="{first} and {second} trade whatever they hold",
    ),
)
