# A judge of which of two arguments convinces more, tuned on six debates and tested on another.
data_dir: data
data:
  rules: ukpconvarg1/rules.yaml
  items: ukpconvarg1/arguments.csv
  facts: ukpconvarg1/pairs.csv
  test_items: ukpconvarg1/test_arguments.csv
  test_facts: ukpconvarg1/test_pairs.csv
model:
  name: google/flan-t5-small
  negations: false
prompts:
  train: short
  custom:
    short: {template: "{question}", positive: "yes", negative: "no"}
objectives: [joint, imp]  # The labels, and the rule by itself.
packing: {statements: 2, residual_budget: 0}  # A pack is one pair, both ways round.
train:
  max_steps: 360
  packs_per_step: 4
  packs_per_batch: 1  # Nothing is padded then.
  learning_rate: 0.001
  warmup: 0.1
  hold_out: 0  # Every label trains, so `confidence` is not calibrated.
  label_weight: 0
evaluation: {base: false, held_out: 0}
