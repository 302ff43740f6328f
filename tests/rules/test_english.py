import pytest

from loco_ray.english.templates import article, denial, fill, negated
from loco_ray.rules.formats.beliefbank import derive_predicate


@pytest.mark.parametrize(
    ("template", "subject", "sentence"),
    [
        ("{x} is a bird.", "albatross", "An albatross is a bird."),
        ("{x} is a bird.", "bald_eagle", "A bald eagle is a bird."),
        ("{x} is wet.", "water", "Water is wet."),
        ("{x} is real.", "unicorn", "A unicorn is real."),
        ("{x} is long.", "hour", "An hour is long."),
        ("{x} is a dog.", "Rex", "Rex is a dog."),
        ("{x} is new.", "iPhone", "iPhone is new."),
        ("{x} is late.", "order 66", "Order 66 is late."),
        ("{x} has fur.", "mice", "Mice have fur."),
        ("{x} does not fly.", "dogs", "Dogs do not fly."),
        ("{x} flies.", "geese", "Geese fly."),
        ("{x} is a plant.", "cactus", "A cactus is a plant."),
        ("People eat {x}.", "apple", "People eat an apple."),
        ("The {x} is red.", "apple", "The apple is red."),
        ("A {x} is red.", "apple", "An apple is red."),
        ("It is an {x}.", "pear", "It is a pear."),
        ("It is raining.", "dog", "It is raining."),
    ],
)
def test_subjects_get_the_article_and_verb_that_they_need(template, subject, sentence):
    assert fill(template, subject) == sentence


def test_a_given_wording_is_used_as_it_is():
    assert fill("{x} is hot.", "sun", "the sun") == "The sun is hot."


@pytest.mark.parametrize(
    ("sentence", "negation"),
    [
        ("{x} is a bird.", "{x} is not a bird."),
        ("{x} can fly or swim.", "{x} cannot fly or swim."),
        ("{x} has feathers.", "{x} does not have feathers."),
        ("{x} has red fur.", "{x} does not have red fur."),
        ("{x} has curly hair.", "{x} does not have curly hair."),
        ("{x} eats cats or dogs.", "{x} does not eat cats or dogs."),
        ("{x} lays eggs.", "{x} does not lay eggs."),
        ("{x} flies.", "{x} does not fly."),
        ("{x} lies down.", "{x} does not lie down."),
        ("{x} hatches.", "{x} does not hatch."),
        ("{x} goes south.", "{x} does not go south."),
        ("A {x} will float.", "A {x} will not float."),
        ("It is raining.", "It is not raining."),
        ("The front door is open.", "The front door is not open."),
    ],
)
def test_safe_negations(sentence, negation):
    assert negated(sentence) == negation


@pytest.mark.parametrize(
    "sentence",
    [
        "{x} is small and red.",
        "{x} is not a bird.",
        "{x} isn't a bird.",
        "{x} must pay.",
        "{x} may fly.",
        "{x} always flies.",
        "{x} eats some plants.",
        "{x} has laid eggs.",
        "{x} has eaten.",
        "{x} has agreed to the terms.",
        "{x} has undergone surgery.",
        "{x} has recently moved.",
        "{x} could have cancer.",
        "{x} is exempt or pays tax.",
        "{x} has a licence or is exempt.",
        "{x} sells cars or repairs trucks.",
        "{x} swims or flies.",
        "{x} has bought a ticket.",
        "{x} has nothing to eat.",
        "{x} eggs are blue.",
        "{x} is a bird. It sings.",
        "{x} flew south.",
        "All birds can fly.",
        "Nothing is broken.",
        "Anyone can vote.",
        "Is {x} a bird?",
    ],
)
def test_unsafe_negations_are_refused(sentence):
    assert negated(sentence) is None


def test_any_finished_sentence_can_be_denied():
    assert denial("A puppy is a crustacean.", "puppy") == "A puppy is not a crustacean."
    assert denial("All birds can fly.") == "It is not true that all birds can fly."


@pytest.mark.parametrize(
    ("name", "text", "negation"),
    [
        ("IsA,animal", "{x} is an animal.", "{x} is not an animal."),
        ("HasA,four legs", "{x} has four legs.", "{x} does not have four legs."),
        ("HasPart,tail", "{x} has a tail.", "{x} does not have a tail."),
        ("MadeOf,wood", "{x} is made of wood.", "{x} is not made of wood."),
        ("CapableOf,lay_eggs", "{x} can lay eggs.", "{x} cannot lay eggs."),
        ("CapableOf,sing", "{x} can sing.", "{x} cannot sing."),
        ("CapableOf,flying", "{x} is capable of flying.", "{x} is not capable of flying."),
        ("HasProperty,not alive", "{x} is not alive.", "{x} is alive."),
    ],
)
def test_beliefbank_predicates_spell_out_their_sentences(name, text, negation):
    assert derive_predicate(name).wordings == ((text, negation),)


def test_one_rule_gives_a_or_an():
    a = "European, unicorn, unanimous vote, Ukrainian, USB cable, RAM module, NASA probe, one-off, horse, FISH, TV"
    an = "hour, heir, utter fool, unimportant day, urn, EU region, LCD, MP3 player, SUV, x-ray, FBI agent, UMBRELLA"
    assert {article(phrase) for phrase in a.split(", ")} == {"a"}
    assert {article(phrase) for phrase in an.split(", ")} == {"an"}
