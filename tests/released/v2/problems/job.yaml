problems:
  generate: 24
  pairs_per_pack: 2
model:
  name: /tmp/loco-ray-release/model
train:
  max_steps: 8
  warmup: 1
  learning_rate: 0.01
  lora:
    rank: 2
backend: local
