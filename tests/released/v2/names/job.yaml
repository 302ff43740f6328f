data:
  rules: rules.yaml
  facts: facts.csv
model:
  name: /tmp/loco-ray-release/model
  prefix_tree: false
packing:
  statements: 4
train:
  max_steps: 8
  warmup: 1
  learning_rate: 0.01
  lora:
    rank: 2
  keep: best
correction:
  negation_weight: 0.5
backend: local
