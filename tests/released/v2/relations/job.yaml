data:
  rules: rules.yaml
  facts: facts.csv
  items: items.csv
  test_subjects:
  - q2
  - q3
model:
  name: /tmp/loco-ray-release/model
  negations: false
train:
  max_steps: 8
  warmup: 1
  learning_rate: 0.01
  lora:
    rank: 2
  epochs: 8
evaluation:
  held_out: 4
backend: local
