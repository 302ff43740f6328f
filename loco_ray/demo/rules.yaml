# Animals and plants, as a field guide for children would have them.
predicates:
  animal: "{x} is an animal."
  plant: "{x} is a plant."
  mammal: "{x} is a mammal."
  bird: "{x} is a bird."
  fish: "{x} is a fish."
  insect: "{x} is an insect."
  tree: "{x} is a tree."
  flower: "{x} is a flower."
  vertebrate: "{x} is a vertebrate."
  warm_blooded: "{x} is warm-blooded."
  feathers: "{x} has feathers."
  gills: "{x} has gills."
  six_legs: "{x} has six legs."
  roots: "{x} has roots."
  lays_eggs: "{x} lays eggs."
  moves: {text: "{x} can move around.", negated: "{x} cannot move around."}

rules:
  - {name: animal or plant, rule: "exactly_one(animal, plant)"}
  - {name: one class of animal, rule: "animal <-> exactly_one(mammal, bird, fish, insect)"}
  - {name: classes do not overlap, rule: "at_most_one(mammal, bird, fish, insect, tree, flower)"}
  - plant <-> tree | flower
  - mammal -> warm_blooded
  - bird -> warm_blooded
  - bird -> feathers
  - bird -> lays_eggs
  - fish -> gills
  - fish -> vertebrate
  - fish -> ~warm_blooded
  - insect -> six_legs
  - insect -> ~vertebrate
  - warm_blooded -> vertebrate
  - vertebrate -> animal
  - feathers -> bird
  - gills -> fish
  - six_legs -> insect
  - plant -> roots
  - plant -> ~moves
  - plant -> ~lays_eggs
  - animal -> moves
  - animal -> ~roots
  - {name: cold-blooded animals lay eggs, rule: "animal & ~warm_blooded -> lays_eggs"}
  - {name: warm blood without feathers makes a mammal, rule: "warm_blooded & ~feathers -> mammal"}
  - {name: few mammals lay eggs, rule: "mammal -> ~lays_eggs", weight: 1.0}
