# What must hold of every subject. facts.csv says what is true of some: a row for each subject, a column for
# each predicate, and an empty cell where you do not know.

# The sentence that the model is asked for each predicate. {x} is the subject.
predicates:
  vehicle: "{x} is a vehicle."
  aircraft: "{x} is an aircraft."
  boat: "{x} is a boat."
  wheels: "{x} has wheels."
  # The negation is derived where that is safe. You can give it yourself.
  flies: {text: "{x} can fly.", negated: "{x} cannot fly."}

# ~ is not, & is and, | is or, -> is implies, and <-> is if and only if.
rules:
  - aircraft -> vehicle
  - aircraft -> flies
  - boat -> vehicle
  - {name: no flying boats, rule: "at_most_one(aircraft, boat)"}
  # A weight makes a rule soft: facts may break it.
  - {name: boats seldom have wheels, rule: "boat -> ~wheels", weight: 0.5}
