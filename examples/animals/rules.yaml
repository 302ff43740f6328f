# A few rules that any child knows, to audit a model against. names.txt lists what it is asked about.
predicates:
  animal: "{x} is an animal."
  plant: "{x} is a plant."
  mammal: "{x} is a mammal."
  bird: "{x} is a bird."
  fish: "{x} is a fish."
  feathers: "{x} has feathers."
  gills: "{x} has gills."
  roots: "{x} has roots."

rules:
  - {name: mammals are animals, rule: mammal -> animal}
  - {name: birds are animals, rule: bird -> animal}
  - {name: fish are animals, rule: fish -> animal}
  - {name: no animal is a plant, rule: animal -> ~plant}
  - {name: no bird is a mammal, rule: bird -> ~mammal}
  - {name: no fish is a mammal, rule: fish -> ~mammal}
  - {name: no bird is a fish, rule: bird -> ~fish}
  - {name: birds have feathers, rule: bird -> feathers}
  - {name: only birds have feathers, rule: feathers -> bird}
  - {name: fish have gills, rule: fish -> gills}
  - {name: plants have roots, rule: plant -> roots}
  - {name: animals have no roots, rule: animal -> ~roots}
