# Table 1's job with a small encoder-decoder and 160 steps for every row, for a laptop.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
model: {name: google/flan-t5-small}
prompts:
  custom:
    question: {template: "Answer yes or no. {question}", positive: "yes", negative: "no"}
  train: question
objectives: f-imp
packing: {factorise: true}
train: {epochs: 160, max_steps: 160, learning_rate: 0.003, warmup: 0.1, label_weight: 0}
correction: {methods: null}
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
