# A shop's product taxonomy. The texts beside this file are model-written and model-labelled, and name no real product.
predicates:
  kitchen: "{x} is about kitchen goods."
  cookware: "{x} is about cookware."
  knives: "{x} is about kitchen knives."
  glassware: "{x} is about glassware."

  groceries: "{x} is about food or drink."
  coffee_and_tea: "{x} is about coffee or tea."
  snacks: "{x} is about snacks."
  wine_and_spirits: "{x} is about wine or spirits."

  electronics: "{x} is about electronics."
  audio: "{x} is about headphones or speakers."
  screens: "{x} is about televisions or monitors."
  chargers: "{x} is about chargers or batteries."

  outdoors: "{x} is about outdoor gear."
  camping: "{x} is about camping."
  cycling: "{x} is about cycling."
  gardening: "{x} is about gardening."

  fragile: "{x} is about a fragile product."
  age_restricted: "{x} is about an age-restricted product."

rules:
  - name: one category
    rule: >-
      exactly_one(cookware, knives, glassware, coffee_and_tea, snacks, wine_and_spirits,
      audio, screens, chargers, camping, cycling, gardening)
  - kitchen <-> cookware | knives | glassware
  - groceries <-> coffee_and_tea | snacks | wine_and_spirits
  - electronics <-> audio | screens | chargers
  - outdoors <-> camping | cycling | gardening
  # The shop's policies, which cut across departments.
  - {name: pack with care, rule: "fragile <-> glassware | wine_and_spirits | screens"}
  - {name: check the buyer's age, rule: "age_restricted <-> knives | wine_and_spirits"}
