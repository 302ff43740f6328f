data:
  rules: rules.yaml
  facts: facts.csv
model:
  name: /tmp/loco-ray-release/model
  chat_template: true
prompts:
  train:
  - yes-no
  - own
  also_evaluate:
  - true-false
  custom:
    own:
      template: Is it so? {statement}
      positive: ' yes'
      negative: ' no'
packing:
  statements: 4
train:
  max_steps: 8
  warmup: 1
  learning_rate: 0.01
  lora:
    rank: 2
evaluation:
  held_out: 0
backend: local
