# LoCo-LMs' Table 1 at full size. It needs a GPU, and has not been run at this size.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
model:
  name: allenai/macaw-large
  probability: raw
prompts: {train: macaw}
objectives: f-imp
train:
  method: full
  epochs: 3
  learning_rate: 3e-4
  schedule: constant
  warmup: 0
  packs_per_step: 4
  label_weight: 0  # The raw probability teaches the labels already.
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  answers: greedy
  new_tokens: 12
correction: {methods: null}
