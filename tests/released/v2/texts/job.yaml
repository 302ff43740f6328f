data:
  rules: rules.yaml
  items: items.csv
  test_items: test.csv
model: /tmp/loco-ray-release/encoder
train:
  max_steps: 40
  learning_rate: 0.003
  head_learning_rate: 0.05
backend: local
