"""The labelling habits of ProPara and of recipe locations, as their train splits show them."""

from propara_eval.core.gold import Conventions

PROPARA = Conventions(
    rules=(
        "A name with a semicolon, such as `rain; water`, gives several names for one entity.",
        "A place is a short phrase of the text, with no article or preposition.",
        "If the text names no place for an entity, its place is unknown, however easy to guess.",
        "An entity stays where it is until a step says or plainly implies that it moves.",
        "When one entity turns into another, that step destroys the first and creates the second, "
        "usually in the same place.",
        "An entity is created at most once, and one that is merely changed is not destroyed.",
    )
)

RECIPES = Conventions(
    rules=(
        "An ingredient counts as not existing until a step first uses it. That step creates it.",
        "It is never destroyed. Once it is part of a mixture, it goes where the mixture goes.",
        "A step gives a place only if that very sentence names the container or appliance. It then "
        "gives that one place to all that it handles, the rest of the mixture included.",
        "If the step that first uses an ingredient names no container, its place is unknown, even "
        "where an earlier step makes it obvious. Most first uses are like this.",
        "A later step that names no container changes nothing. So `bake`, `simmer` or `serve` "
        "alone moves nothing, and an unknown place stays unknown.",
        "A place is one lower-case word. A saucepan is usually `pan`, and to refrigerate is "
        "`fridge`.",
        "If a name is listed twice, only its first entry is ever used.",
    ),
    labels_are="places",
    labels="pan, bowl, oven, dish, skillet, plate, sheet, platter, rack, pot, fridge, blender, "
    "container, saucepan, processor, refrigerator, cup, microwave, jar, grill",
    rare_labels="kettle, top, casserole, wok, tin, glass, paper, board, towel, bag, skewer, "
    "bath, griddle, boiler, mold, colander, freezer, mixer, broiler, sieve, mug, "
    "bed, crockery, wire, counter, slice, mortar, cooker, foil, tray, cast, tip, "
    "maker, pitcher, machine, canister, shell, back, grinder, mould, basin, flat, "
    "iron, basket, can, steamer",
    prompts="ingredients",
)
