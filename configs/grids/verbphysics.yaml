# What each kind of rule adds to VerbPhysics' labels, in training and in correction.
config: ../relations/verbphysics.yaml
columns: [pair_accuracy, swap, rules, triples]
rows:
  labels: {set: [objectives=xent], stages: [tuned, corrected]}
  asymmetry: {stages: [tuned, corrected]}
  transitivity:
    set: ["data.rules=[verbphysics/rules.yaml, verbphysics/transitive.yaml]"]
    stages: [tuned, corrected]
