import pytest

PRODUCED = {
    "relational_inversion": [
        ("Alice is taller than Bob.", "Bob is shorter than Alice."),
        ("A is taller than B", "B is shorter than A."),
        ("A is taller than B.", "B is shorter than A."),
        ("Anna isn't taller than Ben.", "Ben is not shorter than Anna."),
        ("Anna is no taller than Ben.", "Ben is no shorter than Anna."),
        ("Anna is not as tall as Ben.", "Ben is taller than Anna."),
        ("Anna is at least as tall as Ben.", "Ben is at most as tall as Anna."),
        ("Anna is much more careful than Ben.", "Ben is much less careful than Anna."),
        ("Anna is two years older than Ben.", "Ben is two years younger than Anna."),
        ("The horses are heavier than the cart.", "The cart is lighter than the horses."),
        ("The trams are more expensive than the taxis.", "The taxis are cheaper than the trams."),
        ("The sleds are heavier than the skis.", "The skis are lighter than the sleds."),
        ("The tractor is much older than the minivan.", "The minivan is much newer than the tractor."),
        ("The surgeon is older than the nurse.", "The nurse is younger than the surgeon."),
        ("Anna runs faster than Ben.", "Ben runs slower than Anna."),
        ("Anna was born before Ben.", "Ben was born after Anna."),
        ("Anna has more books than Ben.", "Ben has fewer books than Anna."),
        ("Anna is married to Ben.", "Ben is married to Anna."),
        ("In 2020, Anna was richer than Ben.", "In 2020, Ben was poorer than Anna."),
        ("If Anna is older than Ben, then Carl is happy.", "If Ben is younger than Anna, then Carl is happy."),
    ],
    "double_negation": [
        ("The claim is true.", "It is not the case that the claim is false."),
        ("The fox chased the hen.", "It is not the case that the fox did not chase the hen."),
        ("The fox is not red.", "It is not the case that it is false that the fox is not red."),
        ("A penguin can fly.", "It is not the case that it is false that a penguin can fly."),
        ("Grace is a cat.", "It is not the case that Grace is not a cat."),
        ("It is not the case that the fox is not red.", "The fox is red."),
    ],
    "contrapositive": [
        ("If it rains, the ground gets wet.", "If the ground does not get wet, then it does not rain."),
        ("If P then Q", "If it is not the case that Q, then it is not the case that P."),
        ("If the fox is red, then it is round.", "If the fox is not round, then it is not red."),
        ("If someone sings, then they are happy.", "If someone is not happy, then they do not sing."),
        ("If a bird is tame, then it can talk.", "If a bird cannot talk, then it is not tame."),
        ("If Anna ate the cake, then Ben didn't come.", "If Ben came, then Anna did not eat the cake."),
        (
            "If Anna is tall and rich, then Ben is happy.",
            "If Ben is not happy, then Anna is not tall or Anna is not rich.",
        ),
        (
            "If Anna is tall or rich, then Ben is neither sad nor poor.",
            "If Ben is sad or Ben is poor, then Anna is not tall and Anna is not rich.",
        ),
        (
            "If Anna is either tall or rich, then Ben is happy.",
            "If Ben is not happy, then it is not the case that Anna is either tall or rich.",
        ),
        ("If something bites the hen, then the fox is sad.", "If the fox is not sad, then nothing bites the hen."),
        (
            "If the film Ben talks about is sad, then Anna is happy.",
            "If Anna is not happy, then it is not the case that the film Ben talks about is sad.",
        ),
        ("Anna is happy only if she is rich.", "If Anna is not rich, then she is not happy."),
        ("The dog barks unless it is tired.", "If the dog does not bark, then it is tired."),
        ("Anna sings if and only if Ben dances.", "Anna does not sing if and only if Ben does not dance."),
        ("All mice are animals.", "If something is not an animal, then it is not a mouse."),
    ],
    "existential_swap": [
        ("All mammals are warm-blooded.", "There is no mammal that is not warm-blooded."),
        ("All X are Y", "There is no X that is not Y."),
        ("All geese are birds.", "There is no goose that is not a bird."),
        ("All tall people sing.", "There is no tall person who does not sing."),
        ("All dogs have tails.", "There are no dogs that do not have tails."),
        ("No wolves are pets.", "There is no wolf that is a pet."),
        ("Some dogs are not red.", "Not all dogs are red."),
        ("Not all dogs swim.", "Some dogs do not swim."),
        ("There is no dog that is not loyal.", "Every dog is loyal."),
    ],
    "active_passive": [
        ("The enzyme catalyses the reaction.", "The reaction is catalysed by the enzyme."),
        ("X caused Y", "Y was caused by X."),
        ("The cat chased the dog.", "The dog was chased by the cat."),
        ("The children did not eat the cake.", "The cake was not eaten by the children."),
        ("The cat will chase the mice.", "The mice will be chased by the cat."),
        ("Anna has written the letters.", "The letters have been written by Anna."),
        ("The mice were not seen by the cat.", "The cat did not see the mice."),
        ("All children like Anna.", "Anna is liked by all children."),
    ],
    "structural": [
        ("If the fox is red, then it is round.", "The fox is round if it is red."),
        ("Anna is happy if she is rich.", "If Anna is rich, then she is happy."),
        ("Anna is happy only if she is rich.", "If Anna is happy, then she is rich."),
        ("The dog barks unless it is tired.", "If the dog is not tired, then it barks."),
        ("Anna is red and round.", "Anna is round and red."),
        ("Anna is tall or Ben is rich.", "Ben is rich or Anna is tall."),
        ("Anna and Ben are tall.", "Ben and Anna are tall."),
        ("Soft things are light.", "If something is soft, then it is light."),
        ("If someone is tall, then they are strong.", "All tall people are strong."),
        ("If something is soft, then it is not sharp.", "No soft things are sharp."),
        ("A penguin can fly.", "If something is a penguin, then it can fly."),
    ],
}

# Each would change its meaning, or might, under the obvious rewrite.
REFUSED = {
    "relational_inversion": [
        "The Nile is shorter than the Amazon.",
        "Anna is taller than everyone.",
        "Anna is taller than Ben and Carl.",
        "Anna arrived before the war.",
        "Anna is as tall as Ben.",
        "If Anna is taller than Ben, then she is happy.",
    ],
    "contrapositive": [
        "If Anna owns a donkey, she beats it.",
        "If Anna buys a car, the car is red.",
        "If the dog chased the cat, then it is tired.",
        "If Anna were rich, she would be happy.",
        "If Anna is rich, she must pay.",
        "Anna sings even if Ben dances.",
        "Anna asked Ben if Carl is tall.",
        "If Anna is not tall and rich, then Ben is happy.",
        "If Anna is tall and Ben is rich or Carl is kind, then Dora is happy.",
        "A bird can fly.",
    ],
    "existential_swap": ["All dogs are not red.", "Birds can fly.", "All snowflakes are different."],
    "active_passive": [
        "Every student admires some teacher.",
        "Anna did not read a book.",
        "Anna wanted a doctor.",
        "Anna has the book.",
        "Anna resembles Ben.",
        "Anna can lift the box.",
        "Anna gave the dog food.",
        "Anna painted the house red.",
        "Anna ran the whole way.",
        "The house was built by the river.",
    ],
    "structural": [
        "Anna married Ben and had a child.",
        "Anna opens the door and enters the room.",
        "Anna is a friend and a citizen of France.",
        "All dogs are not red.",
        "No homework is easy.",
        "Anna was a sculptor and lithographer.",
        "A dog is in the garden.",
    ],
}


def rewrites(engine, rule, sentence):
    return [rewrite.text for rewrite in engine.rewrite([sentence])[0] if rewrite.rule == rule]


@pytest.mark.parametrize(
    ("rule", "source", "expected"), [(rule, *pair) for rule, pairs in PRODUCED.items() for pair in pairs]
)
def test_a_rule_gives(engine, rule, source, expected):
    assert expected in rewrites(engine, rule, source)


@pytest.mark.parametrize(("rule", "source"), [(rule, text) for rule, texts in REFUSED.items() for text in texts])
def test_a_rule_refuses(engine, rule, source):
    assert rewrites(engine, rule, source) == []


@pytest.mark.parametrize("source", ["Dogs swim.", "Some dogs swim.", "Anna must leave.", "Anna is tall or rich."])
def test_not_goes_beside_the_verb_only_where_it_denies_the_whole(engine, source):
    (only,) = rewrites(engine, "double_negation", source)
    assert only.startswith("It is not the case that it is false that ")
